//! When changes may start.

use std::cmp::Ordering;

use croner::{
    CivilDate, CivilDateTime, CivilTime, CronDateTime, CronError, Resolution, Weekday,
    parser::{CronParser, FixedTimeRule, Seconds, Year},
};
use jiff::{
    SignedDuration, Timestamp, Zoned,
    civil::DateTime,
    tz::{AmbiguousOffset, TimeZone, TimeZoneDatabase},
};
use stanchion_api::Window;

/// Ordered by how soon changes may start.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Opening {
    Open,
    At(Timestamp),
}

/// Whether one of `windows` is open, or else when the first opens. With none, it is always open.
///
/// A window lasts for its duration in elapsed time. A fixed time that the clocks skip opens it just
/// after the change, and one that they repeat opens it once.
pub fn next(windows: &[Window], now: Timestamp) -> Result<Opening, String> {
    let openings = windows.iter().map(|window| opening(window, now));
    Ok(openings.collect::<Result<Vec<_>, _>>()?.into_iter().min().unwrap_or(Opening::Open))
}

fn opening(window: &Window, now: Timestamp) -> Result<Opening, String> {
    let schedule = &window.schedule;
    let parser = CronParser::builder()
        .seconds(Seconds::Disallowed)
        .year(Year::Disallowed)
        // As in a CronJob, `5/10` is a step.
        .sloppy_ranges(true)
        .fixed_time_rule(FixedTimeRule::NoWildcard)
        .build();
    let cron = parser.parse(schedule).map_err(|error| {
        format!(
            "the window schedule `{schedule}` is not valid ({}). Write five cron fields, such as \
             `0 2 * * SAT`",
            error.to_string().trim_end_matches('.')
        )
    })?;
    // The first window that has not closed is the first that starts after this.
    let since =
        Timestamp::from_second(now.as_second().saturating_sub(window.duration.get().as_secs()));
    let since = Local(since.unwrap_or(Timestamp::UNIX_EPOCH).to_zoned(zone(window)?));
    let start = cron.find_next_occurrence(&since, false).map_err(|_| {
        format!("the window schedule `{schedule}` never comes round. Correct its day and month")
    })?;
    let start = start.0.timestamp();
    Ok(if start <= now { Opening::Open } else { Opening::At(start) })
}

fn zone(window: &Window) -> Result<TimeZone, String> {
    let Some(name) = &window.time_zone else { return Ok(TimeZone::UTC) };
    // Not the machine's database, so that the operator and the CLI agree.
    let zone = TimeZoneDatabase::bundled().get(name).ok().filter(|zone| !zone.is_unknown());
    zone.ok_or_else(|| {
        format!(
            "the window time zone `{name}` is not known. Use an IANA name, such as Europe/Berlin"
        )
    })
}

/// croner's own support is for another major version of jiff than the one that kube uses.
#[derive(Clone)]
struct Local(Zoned);

// The parts of a date and a time are small and checked on both sides, so the casts lose nothing.
impl CronDateTime for Local {
    fn to_civil(&self) -> CivilDateTime {
        let at = &self.0;
        CivilDateTime::new(
            CivilDate::from_parts_unchecked(at.year().into(), at.month() as u32, at.day() as u32),
            CivilTime::from_parts_unchecked(
                at.hour() as u32,
                at.minute() as u32,
                at.second() as u32,
            ),
        )
    }

    fn civil_weekday(&self) -> Weekday {
        Weekday::from_days_from_sunday(self.0.weekday().to_sunday_zero_offset() as u32)
    }

    fn resolve_civil(&self, at: CivilDateTime) -> Result<Resolution<Self>, CronError> {
        let [month, day, hour, minute, second] =
            [at.month(), at.day(), at.hour(), at.minute(), at.second()].map(|part| part as i8);
        let resolve = || -> Result<_, jiff::Error> {
            let civil = DateTime::new(at.year() as i16, month, day, hour, minute, second, 0)?;
            let time = self.0.time_zone().to_ambiguous_zoned(civil);
            Ok(match time.offset() {
                AmbiguousOffset::Gap { .. } => Resolution::Gap,
                AmbiguousOffset::Unambiguous { .. } => Resolution::Single(Self(time.earlier()?)),
                AmbiguousOffset::Fold { .. } => {
                    Resolution::Ambiguous(Self(time.clone().earlier()?), Self(time.later()?))
                }
            })
        };
        resolve().map_err(|_| CronError::InvalidDate)
    }

    fn checked_add_seconds(&self, seconds: i64) -> Option<Self> {
        self.0.checked_add(SignedDuration::from_secs(seconds)).ok().map(Self)
    }

    fn cmp_instant(&self, other: &Self) -> Ordering {
        self.0.cmp(&other.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn window(schedule: &str, duration: &str, zone: Option<&str>) -> Window {
        let duration = duration.parse().unwrap();
        Window { schedule: schedule.into(), duration, time_zone: zone.map(Into::into) }
    }

    fn asked(windows: &[Window], now: &str) -> String {
        match next(windows, now.parse().unwrap()) {
            Ok(Opening::Open) => "open".into(),
            Ok(Opening::At(time)) => time.to_string(),
            Err(error) => error,
        }
    }

    #[test]
    fn a_window_includes_its_start_and_not_its_end() {
        let saturday = [window("0 22 * * SAT", "4h", None)];
        assert_eq!(asked(&saturday, "2026-01-03T21:59:59.9Z"), "2026-01-03T22:00:00Z");
        assert_eq!(asked(&saturday, "2026-01-03T22:00:00Z"), "open");
        assert_eq!(asked(&saturday, "2026-01-04T01:59:59.9Z"), "open");
        assert_eq!(asked(&saturday, "2026-01-04T02:00:00Z"), "2026-01-10T22:00:00Z");
    }

    #[test]
    fn the_soonest_window_counts_and_none_means_always() {
        let both = [window("0 9 * * *", "1h", None), window("0 9 * * *", "1h", Some("Asia/Tokyo"))];
        assert_eq!(asked(&both, "2026-01-03T12:00:00Z"), "2026-01-04T00:00:00Z");
        assert_eq!(asked(&both, "2026-01-04T00:30:00Z"), "open");
        assert_eq!(asked(&[], "2026-01-03T12:00:00Z"), "open");
    }

    #[test]
    fn a_change_of_the_clocks_neither_skips_nor_repeats_a_window() {
        let nightly = [window("30 2 * * *", "20m", Some("Europe/Berlin"))];
        assert_eq!(asked(&nightly, "2026-03-29T00:00:00Z"), "2026-03-29T01:00:00Z");
        for minute in ["00", "10", "19"] {
            assert_eq!(asked(&nightly, &format!("2026-03-29T01:{minute}:00Z")), "open");
        }
        assert_eq!(asked(&nightly, "2026-03-29T01:20:00Z"), "2026-03-30T00:30:00Z");
        assert_eq!(asked(&nightly, "2026-10-25T00:40:00Z"), "open");
        assert_eq!(asked(&nightly, "2026-10-25T01:40:00Z"), "2026-10-26T01:30:00Z");
    }

    #[test]
    fn a_bad_window_is_named_even_while_another_is_open() {
        let with = |bad| asked(&[window("* * * * *", "1h", None), bad], "2026-01-03T12:00:00Z");
        for schedule in ["", "0 0 2 * * *", "61 * * * *", "*/0 * * * *", "0 0 30 2 *", "é * * * é"]
        {
            assert!(with(window(schedule, "1h", None)).contains(&format!("`{schedule}`")));
        }
        assert!(with(window("0 2 * * *", "1h", Some("Mars/Olympus"))).contains("`Mars/Olympus`"));
    }
}
