//! Runs the engine on a thread of its own.
//!
//! A plan never yields. On a thread of the runtime, of which a small pod has only one, a slow plan
//! would hold up the renewal of the Lease and the probes.

use std::{io, thread, time::Duration};

use tokio::{
    runtime::Handle,
    sync::{oneshot, watch},
    time::{Instant, sleep, timeout},
};

const HEARTBEAT: Duration = Duration::from_secs(5);
/// An engine that misses this many heartbeats in a row hangs, and its process must not keep the Lease.
const MISSES: u32 = 12;
/// What a main thread has.
const STACK_BYTES: usize = 8 << 20;

/// When the engine's thread was last free to do something.
pub(crate) type Heartbeat = watch::Receiver<Instant>;

pub(crate) struct EngineThread {
    pub heartbeat: Heartbeat,
    period: Duration,
    /// Dropping it ends the engine.
    stop: Option<oneshot::Sender<()>>,
    result: oneshot::Receiver<io::Result<()>>,
}

impl EngineThread {
    pub fn spawn(
        engine: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> io::Result<Self> {
        Self::beating_every(HEARTBEAT, engine)
    }

    fn beating_every(
        period: Duration,
        engine: impl Future<Output = io::Result<()>> + Send + 'static,
    ) -> io::Result<Self> {
        let (beat, heartbeat) = watch::channel(Instant::now());
        let (stop, stopped) = oneshot::channel();
        let (report, result) = oneshot::channel();
        let keep_beating = async move {
            loop {
                sleep(period).await;
                beat.send_replace(Instant::now());
            }
        };
        let work = async {
            tokio::select! {
                ended = engine => ended,
                never = keep_beating => never,
                _ = stopped => Ok(()),
            }
        };
        let runtime = Handle::current();
        let builder = thread::Builder::new().name("engine".to_owned()).stack_size(STACK_BYTES);
        builder.spawn(move || report.send(runtime.block_on(work)).ok())?;
        Ok(Self { heartbeat, period, stop: Some(stop), result })
    }

    /// Ends when the engine fails, panics or hangs.
    pub async fn ended(&mut self) -> io::Result<()> {
        // Counted, not timed: a process that was suspended as a whole has missed only one.
        let mut misses = 0;
        while misses < MISSES {
            match timeout(self.period, &mut self.result).await {
                Ok(Ok(ended)) => return ended,
                Ok(Err(_)) => return Err(io::Error::other("the engine panicked")),
                Err(_) if self.heartbeat.has_changed().unwrap_or(false) => misses = 0,
                Err(_) => misses += 1,
            }
            self.heartbeat.mark_unchanged();
        }
        Err(io::Error::other(format!("the engine has hung for {:?}", self.period * MISSES)))
    }

    /// Ends the engine, and waits for that. Not for one that has [`Self::ended`].
    pub async fn stop(mut self) -> io::Result<()> {
        self.stop = None;
        self.ended().await
    }
}

#[cfg(test)]
mod tests {
    use std::{future::pending, sync::mpsc};

    use super::*;

    #[tokio::test]
    async fn a_plan_that_does_not_yield_holds_up_no_other_task() {
        let ((begin, begun), (finish, finished)) = (oneshot::channel(), mpsc::channel());
        let mut engine = EngineThread::spawn(async move {
            begin.send(()).unwrap();
            finished.recv_timeout(Duration::from_secs(30)).map_err(io::Error::other)
        })
        .unwrap();
        begun.await.unwrap();
        // This runtime has one thread, and the plan ends only once a task has run on it.
        tokio::spawn(async move { finish.send(()) }).await.unwrap().unwrap();
        engine.ended().await.unwrap();
    }

    #[tokio::test]
    async fn an_engine_that_hangs_or_panics_is_an_error() {
        let (_finish, finished) = mpsc::channel::<()>();
        let hang = async move { finished.recv().map_err(io::Error::other) };
        let mut engine = EngineThread::beating_every(Duration::from_millis(1), hang).unwrap();
        assert!(engine.ended().await.unwrap_err().to_string().contains("hung"));

        let mut engine = EngineThread::spawn(async { panic!("a bug") }).unwrap();
        assert!(engine.ended().await.unwrap_err().to_string().contains("panicked"));
    }

    #[tokio::test]
    async fn an_idle_engine_is_dropped_before_its_stop_ends() {
        let (held, mut dropped) = oneshot::channel::<()>();
        let idle = async move {
            let _held = held;
            pending().await
        };
        EngineThread::spawn(idle).unwrap().stop().await.unwrap();
        assert_eq!(dropped.try_recv(), Err(oneshot::error::TryRecvError::Closed));
    }
}
