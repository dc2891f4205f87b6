//! Seeded, random histories. One that fails is shrunk, and printed with its seed.
//!
//! `HISTORIES=FROM..TO` picks other seeds than the first 2,000.

use std::{ops::Range, thread};

use proptest::{
    collection::vec,
    option,
    prelude::*,
    test_runner::{Config, RngSeed, TestRunner},
};
use stanchion_api::DeletionPolicy;

use super::{
    platform::{Edit, Typo},
    play::{Event, Player},
    software::{MINORS, Migration, Software, Step},
};
use crate::simulator::Luck;

fn software() -> impl Strategy<Value = Software> {
    let step =
        prop_oneof![4 => Just(Step::Delete), 4 => Just(Step::Job), 1 => Just(Step::FailingJob)];
    let migration = (1..MINORS, any::<(bool, bool)>(), vec(step, 1..3)).prop_map(
        |(minor, (after, reversible), steps)| Migration { minor, after, reversible, steps },
    );
    let now_and_then = || option::weighted(0.3, 1..MINORS);
    (any::<(bool, bool)>(), vec(migration, 0..3), now_and_then(), now_and_then(), 0..16_u8)
        .prop_map(|((stepwise, has_hook), migrations, sick, fixed_from, optional)| Software {
            stepwise,
            migrations,
            sick,
            optional,
            fixed_from,
            has_hook,
        })
}

fn edit() -> impl Strategy<Value = Edit> {
    let (which, installation) = (|| 0..3_usize, || 0..2_usize);
    let typo = prop_oneof![Just(Typo::InBundle), (0..2_u8).prop_map(Typo::InValues)];
    let policies = [DeletionPolicy::Delete, DeletionPolicy::Purge, DeletionPolicy::Orphan];
    prop_oneof![
        16 => (which(), 0..MINORS).prop_map(|(index, minor)| Edit::Version(index, minor)),
        2 => which().prop_map(Edit::Values),
        6 => (which(), 0..3_u8).prop_map(|(index, name)| Edit::Rename(index, name)),
        3 => which().prop_map(Edit::Relocate),
        6 => (which(), 0..2_usize).prop_map(|(index, object)| Edit::Take(index, object)),
        4 => (which(), option::of(typo)).prop_map(|(index, typo)| Edit::Typo(index, typo)),
        2 => (which(), any::<bool>()).prop_map(|(index, on)| Edit::Suspend(index, on)),
        4 => (which(), prop::bool::weighted(0.8)).prop_map(|(index, on)| Edit::Consent(index, on)),
        1 => which().prop_map(Edit::HoldOnFailure),
        2 => (which(), any::<bool>()).prop_map(|(index, on)| Edit::Depend(index, on)),
        3 => (which(), option::of(0..3_usize))
            .prop_map(move |(index, it)| Edit::OwnPolicy(index, it.map(|it| policies[it]))),
        3 => which().prop_map(Edit::Remove),
        3 => (installation(), 0..3_usize)
            .prop_map(move |(installation, it)| Edit::Policy { installation, policy: policies[it] }),
        1 => (installation(), any::<bool>())
            .prop_map(|(installation, manual)| Edit::Manual { installation, manual }),
        1 => installation().prop_map(|installation| Edit::Delete { installation }),
    ]
}

fn event() -> impl Strategy<Value = Event> {
    let luck = prop_oneof![
        2 => Just(Luck::Fine),
        2 => any::<bool>().prop_map(|landed| Luck::Hiccup { landed }),
        1 => Just(Luck::Refusal),
        3 => any::<bool>().prop_map(|landed| Luck::Restart { landed }),
    ];
    prop_oneof![
        10 => vec(edit(), 1..4).prop_map(Event::Edit),
        16 => (0..24_u8, 0..8_u8, luck).prop_map(|(steps, order, luck)| Event::Run { steps, order, luck }),
        4 => Just(Event::Wait),
        2 => Just(Event::Settle),
        1 => Just(Event::DeleteJobs),
        1 => (0..8_u8).prop_map(Event::Outage),
        1 => Just(Event::Retry),
        1 => Just(Event::Approve),
    ]
}

fn run(seed: u64) -> Result<(), String> {
    let config = Config {
        cases: 1,
        rng_seed: RngSeed::Fixed(seed),
        failure_persistence: None,
        max_shrink_iters: 10_000,
        max_shrink_time: 5_000,
        ..Config::default()
    };
    let history = (vec((software(), 0..2_u64), 1..4), vec(event(), 0..24));
    let played = TestRunner::new(config).run(&history, |(start, events)| {
        let (software, minors): (Vec<_>, Vec<_>) = start.into_iter().unzip();
        let mut player = Player::new(software);
        let listed = minors.into_iter().enumerate().map(|(it, minor)| Edit::Version(it, minor));
        player.edit(&Vec::from_iter(listed.chain([Edit::Take(0, 0)])));
        player.settle();
        events.iter().for_each(|event| player.play(event));
        player.finish();
        Ok(())
    });
    played.map_err(|error| format!("seed {seed}: {}", one_line(&error.to_string())))
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

fn seeds() -> Range<u64> {
    let Ok(range) = std::env::var("HISTORIES") else { return 0..2_000 };
    let (from, to) = range.split_once("..").expect("HISTORIES is FROM..TO");
    from.parse().unwrap()..to.parse().unwrap()
}

#[test]
fn every_history_keeps_the_invariants() {
    let threads = thread::available_parallelism().unwrap().get();
    let failures: Vec<String> = thread::scope(|scope| {
        let share = |first| {
            let own = seeds().skip(first).step_by(threads);
            scope.spawn(|| Vec::from_iter(own.filter_map(|seed| run(seed).err()).take(3)))
        };
        let shares = Vec::from_iter((0..threads).map(share));
        shares.into_iter().flat_map(|share| share.join().unwrap()).collect()
    });
    assert!(failures.is_empty(), "\n{}", failures.join("\n\n"));
}
