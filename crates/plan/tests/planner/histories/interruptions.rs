//! Hops and processes that are stopped halfway. The invariants do most of the checking.

use stanchion_api::Reason;

use super::{
    platform::Edit::*,
    play::{Event, Player},
    software::{Migration, Software, Step},
};
use crate::simulator::Luck;

#[test]
fn a_restart_reports_no_progress_for_what_waits_on_a_dependency_that_was_rolled_back() {
    let sick = Software { sick: Some(1), ..Software::default() };
    let mut player = Player::new(vec![sick, Software::default()]);
    player.change(&[Version(0, 0), Version(1, 0), Depend(1, true)]);
    player.change(&[Version(0, 1), Version(1, 1)]);
    assert_eq!(
        (player.reason(0), player.reason(1)),
        (Reason::RolledBack, Reason::DependencyNotReady)
    );
}

#[test]
fn a_migration_that_half_a_downgrade_undid_is_due_wherever_a_retry_is_cut_short() {
    let steps = vec![Step::Delete];
    let migrations = vec![Migration { minor: 2, reversible: true, steps, after: false }];
    let software = Software { migrations, sick: Some(1), has_hook: true, ..Software::default() };
    for steps in 0..12 {
        let mut player = Player::new(vec![software.clone()]);
        player.change(&[Version(0, 2)]);
        player.change(&[Consent(0, true), Version(0, 1)]);
        player.play(&Event::Retry);
        player.play(&Event::Run { steps, order: 0, luck: Luck::Fine });
        player.change(&[Version(0, 2)]);
        assert_eq!(player.reason(0), Reason::Ready);
    }
}

#[test]
fn a_job_that_cannot_be_read_for_a_while_runs_once() {
    let migrations = vec![Migration { minor: 1, steps: vec![Step::Job], ..Migration::default() }];
    for steps in 0..12 {
        let software = Software { migrations: migrations.clone(), ..Software::default() };
        let mut player = Player::new(vec![software]);
        player.change(&[Version(0, 0)]);
        player.edit(&[Version(0, 1)]);
        player.play(&Event::Run { steps, order: 0, luck: Luck::Refusal });
        player.play(&Event::Wait);
        player.change(&[Version(0, 2)]);
        assert_eq!(player.reason(0), Reason::Ready);
    }
}
