//! `nightly`, on the tiny library.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpListener,
};

use serde_json::Value;

use crate::{support::Ran, tiny::Tiny};

/// The JSON of the next request.
pub fn posted(webhook: &TcpListener) -> Value {
    let mut request = BufReader::new(webhook.accept().unwrap().0);
    let head: Vec<_> = request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect();
    let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
    let body = serde_json::from_reader(request.by_ref().take(length)).unwrap();
    request.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n").unwrap();
    body
}

#[test]
fn a_night_fails_only_if_the_newest_release_is_worse_than_the_night_befores() {
    let (tiny, webhook) = (Tiny::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    fs::rename(tiny.0.path("wheels"), tiny.0.path("unpublished")).unwrap();
    fs::create_dir(tiny.0.path("wheels")).unwrap();
    let night = |release: &str| {
        let wheel = format!("psbt_farm_tiny-{release}-py3-none-any.whl");
        fs::copy(tiny.0.path("unpublished").join(&wheel), tiny.0.path("wheels").join(&wheel)).unwrap();
        // The library fails some of these in every release.
        tiny.command("nightly --library tiny --scenario roundtrip --scenario invalid-encodings")
    };
    Ran::of(&mut night("1.0")).exits(0).says("the first night");
    Ran::of(&mut night("1.1")).exits(0).says("no regression");
    // It will not load, so the next night's release must be held to an older one.
    Ran::of(&mut night("1.3")).exits(0).says("no regression");
    let mut faulty = night("1.5");
    // An ordinary run is no night, and so hides no regression.
    tiny.run("run --library tiny@1.5 --scenario roundtrip").exits(1);

    let url = format!("http://{}/secret", webhook.local_addr().unwrap());
    let receiver = std::thread::spawn(move || posted(&webhook));
    Ran::of(faulty.env("PSBT_FARM_WEBHOOK", &url)).exits(1).says("REGRESSION").says("lab.fields.preserved");
    assert!(receiver.join().unwrap()["regressions"].as_u64() > Some(0));
    let unheard = Ran::of(night("1.6").env("PSBT_FARM_WEBHOOK", &url)).exits(0).says("could not be posted");
    assert!(!unheard.stderr.contains("secret"));
}
