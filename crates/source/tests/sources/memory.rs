use std::{sync::Arc, time::Duration};

use stanchion_api::{Fault, Reason, Retry};
use stanchion_model::package::Package;
use stanchion_source::{FetchRequest, Fetcher};
use tar::EntryType;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::JoinHandle,
    time::{sleep, timeout},
};

use crate::support::*;

type Fetch = JoinHandle<Result<Package, Fault>>;

struct Scene {
    server: Server,
    fetcher: Arc<Fetcher>,
    _cache: tempfile::TempDir,
}

impl Scene {
    async fn new() -> Self {
        let cache = tempfile::tempdir().unwrap();
        let fetcher = Arc::new(Fetcher::new(cache.path().into()));
        Self { server: Server::plain().await, fetcher, _cache: cache }
    }

    fn start(&self, request: FetchRequest) -> Fetch {
        let fetcher = self.fetcher.clone();
        tokio::spawn(async move { fetcher.fetch(&request).await })
    }

    fn unpacking_to(&self, mebibytes: usize) -> Fetch {
        let archive = zeros(EntryType::Regular, "a.yaml", mebibytes);
        self.start(pinned(self.server.put(&format!("/{mebibytes}.tgz"), &archive), archive))
    }
}

async fn arrived(fetch: Fetch) -> Package {
    timeout(Duration::from_secs(25), fetch).await.expect("it is held up").unwrap().unwrap()
}

async fn asked(listener: &TcpListener) -> TcpStream {
    let (mut stream, _) = listener.accept().await.unwrap();
    assert!(stream.read(&mut [0; 4096]).await.unwrap() > 0);
    stream
}

#[tokio::test]
async fn small_packages_share_the_memory_and_a_large_one_has_it_alone() {
    let scene = Scene::new().await;
    let first = arrived(scene.unpacking_to(1)).await;
    let large = scene.unpacking_to(65);
    let second = arrived(scene.unpacking_to(9)).await;
    sleep(Duration::from_secs(2)).await;
    let third = arrived(scene.unpacking_to(1)).await;
    assert!(!large.is_finished());

    drop((first, second, third));
    let large = arrived(large).await;
    assert_eq!(text(&large, "a.yaml").len(), 65 << 20);
    let next = scene.unpacking_to(1);
    sleep(Duration::from_secs(1)).await;
    assert!(!next.is_finished());
    drop(large);
    arrived(next).await;
}

#[tokio::test]
async fn a_package_keeps_only_the_memory_of_what_its_path_picks() {
    let scene = Scene::new().await;
    let small = [header(EntryType::Regular, "b.yaml", 512), vec![b' '; 512]].concat();
    let archive = [gzip(small), zeros(EntryType::Regular, "a.yaml", 65)].concat();
    let mut request = pinned(scene.server.put("/a.tgz", &archive), archive);
    request.source.path = Some("b.yaml".into());
    let _picked = arrived(scene.start(request)).await;
    arrived(scene.unpacking_to(1)).await;
}

#[tokio::test]
async fn a_server_that_hangs_holds_no_memory_back_from_others() {
    let scene = Scene::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let hanging = format!("http://{}/a.yaml", listener.local_addr().unwrap());

    let download = scene.start(pinned(hanging.clone(), ""));
    let mut stream = asked(&listener).await;
    stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 60000000\r\n\r\n").await.unwrap();
    stream.write_all(&[b' '; 100_000]).await.unwrap();

    scene.server.redirect("/metadata.yaml", &hanging);
    let components = pinned(scene.server.put("/a.yaml", YAML), YAML);
    let provider = scene.start(FetchRequest { with_metadata: true, ..components });
    let _unanswered = asked(&listener).await;

    arrived(scene.unpacking_to(65)).await;
    assert!(!download.is_finished() && !provider.is_finished());
}

#[tokio::test]
async fn slow_downloads_stay_within_the_volume_and_leave_room_for_other_sources() {
    let scene = Scene::new().await;
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let slow = format!("http://{}/a.yaml", listener.local_addr().unwrap());
    let head = |size: usize| format!("HTTP/1.1 200 OK\r\ncontent-length: {size}\r\n\r\n");

    let (mut fetches, mut streams) = (tokio::task::JoinSet::new(), Vec::new());
    for number in 0..40 {
        let (fetcher, request) = (scene.fetcher.clone(), pinned(format!("{slow}?{number}"), ""));
        fetches.spawn(async move { fetcher.fetch(&request).await });
        let mut stream = asked(&listener).await;
        stream.write_all((head(60 << 20) + "#").as_bytes()).await.unwrap();
        streams.push(stream);
    }
    for _ in 0..36 {
        let ended = timeout(Duration::from_secs(10), fetches.join_next()).await;
        let fault = ended.expect("more than four are let in").unwrap().unwrap().unwrap_err();
        assert_eq!(fault.retry, Retry::Soon);
        assert!(fault.message.contains(&slow) && fault.message.contains("640 MiB"), "{fault}");
    }

    // A wrong digest is found only once all has arrived, and spares this process the unpacking.
    let arrives_from = async |server: &TcpListener, mebibytes: usize| {
        let url = format!("http://{}/b.yaml", server.local_addr().unwrap());
        let fetch = scene.start(pinned(url, ""));
        let mut stream = asked(server).await;
        stream.write_all(head(mebibytes << 20).as_bytes()).await.unwrap();
        for _ in 0..mebibytes {
            stream.write_all(&vec![b'#'; 1 << 20]).await.unwrap();
        }
        let fault = fetch.await.unwrap().unwrap_err();
        assert_eq!(fault.reason, Reason::DigestMismatch, "{fault}");
    };
    arrives_from(&TcpListener::bind("127.0.0.1:0").await.unwrap(), 60).await;
    arrives_from(&listener, 1).await;
    fetches.shutdown().await;
    arrives_from(&listener, 60).await;
}
