//! Keeps a source's requests back for as long as its server asked with `Retry-After`.
//!
//! The wait is kept here and not in the planner, so that it holds whatever starts the next fetch: a
//! retry, an edit, or another Installation.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, SystemTime},
};

use reqwest::header::{self, HeaderMap};
use stanchion_api::Fault;
use stanchion_model::Digest;
use tokio::time::{Instant, sleep_until};

use crate::util::limits;

/// When each wait ends, and the answer that asked for it. Clones share them.
#[derive(Clone, Default)]
pub struct Cooldowns(Arc<Mutex<HashMap<Digest, (Instant, Fault)>>>);

/// The wait of one source with one set of credentials, so that no tenant can hold up another.
pub struct Cooldown {
    all: Cooldowns,
    key: Digest,
}

impl Cooldowns {
    pub fn of(&self, key: Digest) -> Cooldown {
        Cooldown { all: self.clone(), key }
    }
}

impl Cooldown {
    pub(super) fn start(&self, wait: Duration, fault: Fault) {
        self.running().insert(self.key, (Instant::now() + wait, fault));
    }

    /// Sleeps through a short wait. During a longer one, gives the server's last answer again.
    pub(super) async fn pass(&self) -> Result<(), Fault> {
        let Some((end, fault)) = self.running().get(&self.key).cloned() else { return Ok(()) };
        if end > Instant::now() + limits::SHORT_WAIT {
            return Err(fault);
        }
        sleep_until(end).await;
        Ok(())
    }

    fn running(&self) -> MutexGuard<'_, HashMap<Digest, (Instant, Fault)>> {
        let mut all = self.all.0.lock().unwrap_or_else(PoisonError::into_inner);
        all.retain(|_, (end, _)| *end > Instant::now());
        all
    }
}

/// A date is measured by the server's own clock, where it sends that.
pub(super) fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let text = |name| Some(headers.get(name)?.to_str().ok()?.trim());
    let date = |name| httpdate::parse_http_date(text(name)?).ok();
    let wait = match text(header::RETRY_AFTER)?.parse::<f64>() {
        Ok(seconds) => Duration::from_secs(seconds.ceil() as u64),
        Err(_) => {
            let now = date(header::DATE).unwrap_or_else(SystemTime::now);
            date(header::RETRY_AFTER)?.duration_since(now).unwrap_or_default()
        }
    };
    Some(wait.clamp(Duration::from_secs(1), limits::RETRY_AFTER))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_seconds_or_a_date_within_bounds() {
        for (text, seconds) in [
            ("120", Some(120)),
            ("1.5", Some(2)),
            ("0", Some(1)),
            ("-3", Some(1)),
            ("99999999999999999999999", Some(900)),
            ("Sun, 06 Nov 1994 08:50:07 GMT", Some(30)),
            ("Sunday, 06-Nov-94 08:50:07 GMT", Some(30)),
            ("Sun, 06 Nov 1994 08:00:00 GMT", Some(1)),
            ("Mon, 07 Nov 1994 08:00:00 GMT", Some(900)),
            ("soon", None),
        ] {
            let headers =
                [(header::RETRY_AFTER, text), (header::DATE, "Sun, 06 Nov 1994 08:49:37 GMT")];
            let headers =
                HeaderMap::from_iter(headers.map(|(name, text)| (name, text.parse().unwrap())));
            assert_eq!(retry_after(&headers), seconds.map(Duration::from_secs), "{text}");
        }
    }
}
