//! The trials. Each runs alone in a fresh cluster with no node, and returns its figures.

mod fleet;
mod platform;
mod rest;
mod scale;
mod steps;

use crate::figures::Figures;

pub struct Trial {
    pub name: &'static str,
    pub run: fn() -> Figures,
    /// The trial mostly waits and times nothing, so its runs may share the machine.
    pub idles: bool,
}

const fn alone(name: &'static str, run: fn() -> Figures) -> Trial {
    Trial { name, run, idles: false }
}

pub const TRIALS: &[Trial] = &[
    alone("platform-raw", platform::raw),
    alone("platform-helmfile", platform::helmfile),
    alone("platform-stanchion", platform::stanchion),
    alone("scale-20x50", || scale::run(20, 50)),
    alone("scale-200x50", || scale::run(200, 50)),
    alone("scale-1x1000", || scale::run(1, 1000)),
    alone("scale-1x10000", || scale::run(1, 10_000)),
    alone("fleet-control", || fleet::run(false)),
    alone("fleet-hanging", || fleet::run(true)),
    // The API server takes gigabytes to list the Secrets, so these runs do not overlap either.
    alone("secrets", rest::beside_secrets),
    Trial { name: "rest", run: rest::five_minutes, idles: true },
];
