//! Keeps fewer requests in flight after an API server has answered 429 for lack of seats.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::{Response, StatusCode, header};
use tokio::{
    sync::Notify,
    time::{Instant, timeout},
};

/// After n of these with no refusal, n² more requests may be in flight.
const RECOVERY_STEP: Duration = Duration::from_secs(4);
const DEFAULT_RETRY_AFTER: u64 = 1;
/// The longest that the API server asks for.
const MAX_RETRY_AFTER: u64 = 32;

/// For one identity, since each may have a priority level of its own.
#[derive(Default)]
pub(crate) struct Throttle {
    state: Mutex<ThrottleState>,
    /// Held by the request that is next.
    queue: tokio::sync::Mutex<()>,
    seat_freed: Notify,
}

#[derive(Default)]
struct ThrottleState {
    in_flight: usize,
    /// The limit that the last refusal set, and when.
    lowered: Option<(usize, Instant)>,
    /// When the last refused request is due again.
    backs_off_until: Option<Instant>,
}

/// One request in flight.
pub(crate) struct Seat<'a>(&'a Throttle);

impl ThrottleState {
    fn limit(&self, now: Instant) -> usize {
        let Some((limit, since)) = self.lowered else { return usize::MAX };
        let steps = (now - since).as_secs() / RECOVERY_STEP.as_secs();
        limit.saturating_add(steps.saturating_pow(2).try_into().unwrap_or(usize::MAX))
    }

    /// The others in flight are at least as many as the server takes. One seat of those is left
    /// for the Lease and for pings.
    fn lower(&mut self, now: Instant) {
        let others = self.in_flight.saturating_sub(1);
        self.lowered = Some((self.limit(now).min(others.saturating_sub(1)).max(1), now));
    }
}

impl Throttle {
    fn state(&self) -> MutexGuard<'_, ThrottleState> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits, in order of arrival, until fewer requests are in flight than the limit.
    pub async fn seat(&self) -> Seat<'_> {
        let _next = self.queue.lock().await;
        while self.is_full() {
            // The limit also rises with time.
            timeout(RECOVERY_STEP, self.seat_freed.notified()).await.ok();
        }
        self.seat_now()
    }

    fn is_full(&self) -> bool {
        let state = self.state();
        state.in_flight >= state.limit(Instant::now())
    }

    pub fn seat_now(&self) -> Seat<'_> {
        self.state().in_flight += 1;
        Seat(self)
    }

    pub fn has_backed_off_since(&self, moment: Instant) -> bool {
        self.state().backs_off_until.is_some_and(|until| until > moment)
    }
}

impl Seat<'_> {
    /// The request was refused, and is held up for `pause`.
    pub fn refused(self, pause: Duration) {
        let (mut state, now) = (self.0.state(), Instant::now());
        state.lower(now);
        state.backs_off_until = state.backs_off_until.max(Some(now + pause));
    }
}

impl Drop for Seat<'_> {
    fn drop(&mut self) {
        self.0.state().in_flight -= 1;
        self.0.seat_freed.notify_one();
    }
}

/// How long to wait, if the response says that the server, or a gateway before it, is overloaded.
///
/// Priority and fairness refuses in plain text. A 429 that the API server sends as a Status is about
/// one resource: a webhook's denial, or a kind whose conversion webhook is down. That may last for
/// ever, and must neither slow other requests nor keep a hop from timing out.
pub(crate) fn retry_after<B>(response: &Response<B>) -> Option<Duration> {
    let header = |name: &str| response.headers().get(name)?.to_str().ok();
    let is_status = header("audit-id").is_some()
        && header(header::CONTENT_TYPE.as_str()).is_some_and(|it| it.contains("json"));
    if response.status() != StatusCode::TOO_MANY_REQUESTS || is_status {
        return None;
    }
    let seconds = header(header::RETRY_AFTER.as_str()).and_then(|it| it.parse().ok());
    let seconds = seconds.unwrap_or(DEFAULT_RETRY_AFTER);
    Some(Duration::from_secs(seconds.clamp(DEFAULT_RETRY_AFTER, MAX_RETRY_AFTER)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_of_refusals_finds_the_seats_and_the_limit_then_recovers() {
        let throttle = Throttle::default();
        let mut seats: Vec<_> = (0..16).map(|_| throttle.seat_now()).collect();
        assert!(!throttle.is_full());
        for seat in seats.drain(5..) {
            seat.refused(Duration::from_secs(1));
        }
        let now = Instant::now();
        let limits = [0, 1, 2, 7].map(|steps| throttle.state().limit(now + RECOVERY_STEP * steps));
        assert_eq!(limits, [4, 5, 8, 53]);
        assert!(throttle.is_full() && throttle.has_backed_off_since(now));
        assert!(!throttle.has_backed_off_since(now + Duration::from_secs(2)));

        seats.clear();
        throttle.seat_now().refused(Duration::ZERO);
        assert!(!throttle.is_full(), "one request may always try");
    }

    #[test]
    fn only_an_overload_is_waited_out() {
        let wait = |code: u16, headers: &[(&str, &str)]| {
            let mut response = Response::builder().status(code);
            for (name, value) in headers {
                response = response.header(*name, *value);
            }
            retry_after(&response.body(()).unwrap()).map(|wait| wait.as_secs())
        };
        let (audited, json) = (("Audit-Id", "1"), ("Content-Type", "application/json"));
        let plain = ("Content-Type", "text/plain; charset=utf-8");
        assert_eq!(wait(429, &[audited, plain, ("Retry-After", "8")]), Some(8));
        assert_eq!(wait(429, &[json]), Some(1));
        assert_eq!(wait(429, &[("Retry-After", "0")]), Some(1));
        assert_eq!(wait(429, &[("Retry-After", "86400")]), Some(32));
        assert_eq!(wait(429, &[audited, json, ("Retry-After", "1")]), None);
        assert_eq!(wait(503, &[plain, ("Retry-After", "1")]), None);
    }
}
