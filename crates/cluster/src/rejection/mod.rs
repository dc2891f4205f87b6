//! Finds out what the refusal of a write rests on, by reads and dry runs.

mod built_in;
mod lookup;
pub(crate) mod node_ports;
mod policy;

use std::fmt::Display;

use stanchion_api::{Blocker, Fault, Reason, Refusal, RefusalStage, Retry, meta};
use stanchion_model::{Object, ObjectId};

use crate::{Error, ResourceManager};

/// A write that failed.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub error: Error,
    /// `None` unless validation or admission refused the object.
    pub refusal: Option<Refusal>,
    /// If this is about a replacement, why the object could not be updated.
    update: Option<Error>,
    /// If only a replacement would be admitted, why there is none.
    pub(crate) irreplaceable: Option<Irreplaceable>,
}

/// Why `Recreate` may not delete an object.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Irreplaceable {
    HoldsData,
    Kept,
}

impl Irreplaceable {
    pub fn of(live: &Object) -> Option<Self> {
        if live.id().kind.holds_data() {
            return Some(Self::HoldsData);
        }
        meta::is_kept(live).then_some(Self::Kept)
    }

    fn explain(self) -> &'static str {
        match self {
            Self::HoldsData => "Recreate does not replace it, because it holds data",
            Self::Kept => "Recreate does not replace it, because it is annotated to keep",
        }
    }
}

impl From<Error> for Rejection {
    fn from(error: Error) -> Self {
        Self {
            refusal: error.refusal_stage().map(Refusal::at),
            error,
            update: None,
            irreplaceable: None,
        }
    }
}

impl Rejection {
    pub fn mark_immutable(&mut self) {
        if let Some(refusal) = &mut self.refusal {
            refusal.is_immutable = true;
        }
    }

    /// The rejection of an object that can be neither updated nor replaced.
    pub fn nor(self, mut replacement: Self) -> Self {
        if self.error.to_string() == replacement.error.to_string() {
            return self;
        }
        // What lifts the refusal of the update makes a replacement needless.
        if let (Some(update), Some(refusal)) = (self.refusal, &mut replacement.refusal) {
            refusal.obstacles.extend(update.obstacles);
        }
        Self { update: Some(self.error), ..replacement }
    }

    /// The fault of failing to do `what`, as [`Error::fault`] gives it, with the refusal.
    pub fn fault(self, reason: Reason, what: impl Display) -> Fault {
        let mut fault = match &self.update {
            Some(update) => {
                let what = format_args!("{what}: {update}; and a replacement is not admitted");
                self.error.fault(reason, what)
            }
            None => self.error.fault(reason, what),
        };
        if let Some(why) = self.irreplaceable {
            fault.message = format!("{}; {}", fault.message, why.explain());
        }
        match self.refusal {
            // A controller gives a new Namespace this account.
            Some(refusal) if matches!(&*refusal.missing, [id] if is_default_account(id)) => {
                Fault { retry: Retry::Soon, ..fault }
            }
            Some(refusal) => fault.blocked_by(Blocker::Refused(Box::new(refusal))),
            None => fault,
        }
    }
}

impl ResourceManager<'_> {
    pub(crate) async fn diagnose(&self, error: Error, object: &Object) -> Rejection {
        let Some(stage) = error.refusal_stage() else { return error.into() };
        let mut refusal = Refusal::at(stage);
        match stage {
            RefusalStage::Validation => refusal.obstacles = self.port_holders(&error, object).await,
            RefusalStage::Policy => refusal.obstacles = self.policy_obstacles(&error, object).await,
            RefusalStage::AdmissionPlugin => {
                refusal.missing = self.missing_references(&error, object).await;
                if refusal.missing.is_empty() {
                    refusal.obstacles = self.admission_settings(&error, object).await;
                }
            }
        }
        if let Some(probe) = without_causes(object, &refusal)
            && let Err(hidden) = self.cluster.try_create_anew(&probe).await
        {
            match hidden.refusal_stage() {
                Some(RefusalStage::Validation) => return hidden.into(),
                // Otherwise the holder of a port would be pruned for a Service that stays refused.
                Some(RefusalStage::Policy) if stage == RefusalStage::Validation => {
                    let obstacles = self.policy_obstacles(&hidden, object).await;
                    let refusal = Some(Refusal { obstacles, ..Refusal::at(RefusalStage::Policy) });
                    return Rejection { error: hidden, refusal, update: None, irreplaceable: None };
                }
                _ => {}
            }
        }
        Rejection { error, refusal: Some(refusal), update: None, irreplaceable: None }
    }
}

/// A Pod's references and a Service's node ports are checked before validation, so their refusal
/// can hide that the object is invalid. Gives the object without them.
fn without_causes(object: &Object, refusal: &Refusal) -> Option<Object> {
    let mut probe = object.clone();
    if refusal.stage == RefusalStage::Validation && !refusal.obstacles.is_empty() {
        node_ports::remove(&mut probe, &node_ports::of(object));
        return Some(probe);
    }
    if refusal.missing.is_empty() || object.id().kind.pair() != ("", "Pod") {
        return None;
    }
    for (pointer, ..) in built_in::POD_REFERENCES {
        probe.remove(pointer);
    }
    Some(probe)
}

fn is_default_account(id: &ObjectId) -> bool {
    id.kind.pair() == ("", "ServiceAccount") && id.name == "default"
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refusal_says_why_the_object_is_not_replaced() {
        let message = |kind: &str, annotations| {
            let live = Object::new("v1", kind, json!({"name": "a", "annotations": annotations}));
            let mut rejection = Rejection::from(Error::refused(422, "immutable".to_owned()));
            rejection.irreplaceable = Irreplaceable::of(&live);
            rejection.fault(Reason::ApplyFailed, "a").message
        };
        let keep = json!({"helm.sh/resource-policy": "keep"});
        assert!(message("Secret", keep).ends_with("it is annotated to keep"));
        assert!(message("PersistentVolumeClaim", json!({})).ends_with("it holds data"));
        assert!(!message("Secret", json!({})).contains("Recreate"));
    }
}
