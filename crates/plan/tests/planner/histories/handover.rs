//! Renames and moves that once lost objects or skipped migrations. The invariants do most of the
//! checking.

use stanchion_api::{DeletionPolicy, Reason};

use super::{
    invariants::status_of,
    platform::{Edit::*, Typo},
    play::{Event, Player},
    software::{Migration, Software, Step, main_id},
};
use crate::simulator::Luck;

fn migrating(step: Step) -> Software {
    let migration = Migration { minor: 1, steps: vec![step], ..Migration::default() };
    Software { stepwise: true, migrations: vec![migration], ..Software::default() }
}

/// With each piece of software installed at 1.0.0, and a shared object in the first.
fn installed(software: Vec<Software>) -> Player {
    let listed = Vec::from_iter((0..software.len()).map(|index| Version(index, 0)));
    let mut player = Player::new(software);
    player.change(&[listed, vec![Take(0, 0)]].concat());
    player
}

impl Player {
    pub fn change(&mut self, edits: &[super::platform::Edit]) {
        self.edit(edits);
        self.settle();
        self.assert_a_restart_changes_nothing();
    }

    pub fn reason(&self, index: usize) -> Reason {
        status_of(&self.simulator, &self.platform.owner(index).unwrap()).unwrap().reason
    }

    fn uids(&self) -> Vec<u64> {
        let objects = self.simulator.cluster.objects.iter();
        objects.filter(|(id, _)| !id.kind.is_job()).map(|(_, live)| live.uid).collect()
    }
}

#[test]
fn a_rename_survives_two_typos() {
    let mut player = installed(vec![Software::default()]);
    let uids = player.uids();
    player.change(&[Rename(0, 1), Typo(0, Some(Typo::InValues(0)))]);
    player.change(&[Typo(0, Some(Typo::InValues(1)))]);
    player.change(&[Typo(0, None)]);
    assert_eq!((player.reason(0), player.uids()), (Reason::Ready, uids));
}

#[test]
fn an_object_waits_for_a_receiver_that_has_stops_to_make_or_fails() {
    for (step, reason) in [(Step::Job, Reason::Ready), (Step::FailingJob, Reason::MigrationFailed)]
    {
        let mut player = installed(vec![Software::default(), migrating(step)]);
        let uids = player.uids();
        player.change(&[Take(1, 0), Version(1, 3)]);
        assert_eq!(
            (player.reason(0), player.reason(1), player.uids()),
            (Reason::Ready, reason, uids)
        );
    }
}

#[test]
fn a_purge_spares_the_namespace_of_a_new_name_that_waits() {
    let mut player = installed(vec![Software::default(); 2]);
    let uids = player.uids();
    player.change(&[
        Policy { installation: 0, policy: DeletionPolicy::Purge },
        Values(0),
        Suspend(0, true),
    ]);
    player.change(&[Rename(1, 1), Depend(1, true)]);
    assert_eq!(player.reason(1), Reason::DependencyNotReady);
    player.change(&[Suspend(0, false)]);
    assert_eq!((player.reason(1), player.uids()), (Reason::Ready, uids));
}

#[test]
fn the_version_and_the_ledger_follow_a_rename_or_a_move_to_another_installation() {
    for (away, back) in [(Rename(0, 1), Rename(0, 0)), (Relocate(0), Relocate(0))] {
        let mut player = installed(vec![migrating(Step::Job)]);
        let uid = player.simulator.cluster.objects[&main_id(0)].uid;
        player.change(&[away, Version(0, 3), Manual { installation: 0, manual: true }]);
        player.play(&Event::Approve);
        player.change(&[]);
        assert_eq!(player.reason(0), Reason::Ready);
        player.change(&[back, Version(0, 0), Consent(0, true)]);
        assert_eq!(player.reason(0), Reason::NoUpgradeRoute);
        assert_eq!(player.simulator.cluster.objects[&main_id(0)].uid, uid);
    }
}

#[test]
fn a_new_name_is_paired_with_its_own_objects_before_a_removal_of_the_same_source() {
    let mut player = installed(vec![Software::default(); 2]);
    player.edit(&[Remove(0), Rename(1, 1)]);
    player.settle();
    assert_eq!(player.reason(1), Reason::Ready);
    assert!(!player.simulator.cluster.objects.contains_key(&main_id(0)));
}

#[test]
fn a_new_name_waits_for_an_old_record_that_could_not_be_read() {
    let mut player = installed(vec![migrating(Step::Delete)]);
    player.edit(&[Rename(0, 1), Version(0, 1)]);
    player.play(&Event::Run { steps: 0, order: 0, luck: Luck::Restart { landed: false } });
    player.play(&Event::Run { steps: 2, order: 4, luck: Luck::Hiccup { landed: false } });
    player.change(&[]);
    assert_eq!(player.reason(0), Reason::Ready);
}

#[test]
fn a_giver_that_waits_for_its_receiver_is_a_conflict_and_no_endless_wait() {
    let mut player = installed(vec![Software::default(), migrating(Step::Delete)]);
    player.change(&[Take(1, 0), Remove(0)]);
    player.change(&[Version(0, 0), Take(0, 0), Depend(1, true), Version(1, 2)]);
    assert_eq!(player.reason(0), Reason::OwnershipConflict);
}
