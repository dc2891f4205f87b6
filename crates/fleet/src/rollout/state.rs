//! The state of a whole rollout, which decides whether any cluster may be changed.

use jiff::Timestamp;

use super::cluster::{ClusterRollout, ClusterRolloutState};

/// In order of priority: the first that applies is the state. Waves are numbered from 0.
#[derive(Debug, PartialEq)]
pub(super) enum RolloutState {
    /// The template has `suspend: true`.
    Suspended,
    /// Clusters would leave the set, and that needs approval. Without this state, a selector that
    /// lost the canaries would send a change straight to the other clusters.
    DepartureHeld,
    /// A cluster has failed with the spec that is now asked of it.
    Halted {
        cluster: String,
    },
    /// Some cluster of this wave is not ready with its spec. Only in this state are clusters
    /// added or given a new spec.
    WaveInProgress {
        wave: usize,
    },
    /// Every cluster of this wave is ready, but not yet for as long as its `soak`.
    Soaking {
        wave: usize,
        until: Timestamp,
    },
    Complete,
}

impl RolloutState {
    /// `clusters` are in the order of their waves.
    pub fn classify(
        clusters: &[ClusterRollout],
        is_suspended: bool,
        is_departure_held: bool,
        now: Timestamp,
    ) -> Self {
        if is_suspended {
            return Self::Suspended;
        }
        if is_departure_held {
            return Self::DepartureHeld;
        }
        if let Some(failed) = clusters.iter().find(|it| it.state == ClusterRolloutState::Failed) {
            return Self::Halted { cluster: failed.name.to_owned() };
        }
        for clusters_of_wave in clusters.chunk_by(|a, b| a.wave == b.wave) {
            let wave = clusters_of_wave[0].wave;
            let mut until = now;
            for cluster in clusters_of_wave {
                let Some(end) = cluster.soak_ends_at() else {
                    return Self::WaveInProgress { wave };
                };
                until = until.max(end);
            }
            if until > now {
                return Self::Soaking { wave, until };
            }
        }
        Self::Complete
    }
}
