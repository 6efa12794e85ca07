//! One bitcoind: on regtest, in a private folder, with networking off and RPC on loopback behind a cookie.

use std::{
    fs::{self, File},
    net::{Ipv4Addr, TcpListener},
    path::Path,
    process::{Command, Stdio},
    sync::Arc,
    time::Duration,
};

use bitcoin::consensus::encode::serialize_hex;
use farm_fixtures::chain;
use farm_proto::Answer;
use serde::Deserialize;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::{self, Instant};

use crate::{Child, CpuMeter, Scratch};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const CALL_TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(5);

#[rustfmt::skip]
const OPTIONS: &[&str] = &[
    "-regtest", "-server", "-nosettings", "-txindex", "-printtoconsole=0", "-nodebuglogfile",
    "-networkactive=0", "-listen=0", "-connect=0", "-dnsseed=0", "-discover=0", "-listenonion=0",
    "-rpcbind=127.0.0.1", "-rpcallowip=127.0.0.1", "-rpcservertimeout=3600",
    "-disablewallet", "-persistmempool=0", "-dbcache=16", "-maxsigcachesize=2", "-par=1", "-fastprune",
];

/// Makes TLS use the one provider that we build.
pub fn install_tls() {
    // It fails only if the provider is installed already.
    #[expect(deprecated, reason = "ring needs no cmake")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn http_client() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
}

pub(super) struct Bitcoind {
    // First, so that it is dead before its folders go.
    child: Child,
    client: reqwest::Client,
    url: String,
    cookie: String,
    folder: TempDir,
    _scratch: Arc<Scratch>,
}

impl Bitcoind {
    pub async fn start(binary: &Path, scratch: &Arc<Scratch>, meter: &CpuMeter) -> Result<Self, String> {
        let mut node = Self::spawn(binary, scratch, meter).map_err(|error| error.to_string())?;
        let deadline = Instant::now() + START_TIMEOUT;
        loop {
            // Core writes the cookie once it has its port, so nobody else who took that port is ever called.
            node.cookie = fs::read_to_string(node.folder.path().join("regtest/.cookie")).unwrap_or_default();
            if !node.cookie.is_empty() && node.expect("uptime", &json!([])).await.is_ok() {
                return Ok(node);
            }
            if node.child.has_exited() || Instant::now() > deadline {
                let status = node.child.end().map_err(|error| error.to_string())?;
                let stderr = fs::read_to_string(node.folder.path().join("stderr")).unwrap_or_default();
                return Err(format!("it never answered as a node ({status}) {}", stderr.trim()).trim_end().to_owned());
            }
            time::sleep(POLL).await;
        }
    }

    fn spawn(binary: &Path, scratch: &Arc<Scratch>, meter: &CpuMeter) -> std::io::Result<Self> {
        let folder = scratch.subfolder("node")?;
        let port = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        let mut command = Command::new(binary);
        command
            .args(OPTIONS)
            .args(["-datadir=.", &format!("-rpcport={port}")])
            .current_dir(folder.path())
            .env("HOME", folder.path())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(File::create(folder.path().join("stderr"))?);
        // No certificate is ever checked on loopback, and loading the system's takes longer than the node's start.
        let client =
            http_client().no_proxy().tls_certs_only([]).timeout(CALL_TIMEOUT).build().map_err(std::io::Error::other)?;
        let (url, cookie) = (format!("http://127.0.0.1:{port}"), String::new());
        Ok(Self { child: Child::spawn(command, meter)?, client, url, cookie, folder, _scratch: scratch.clone() })
    }

    /// The node with the fixtures' chain, indexed so that `utxoupdatepsbt` finds every previous transaction.
    pub async fn funded(self) -> Result<Self, String> {
        let blocks = chain::blocks();
        let submissions: Vec<_> =
            blocks.iter().map(|block| ("submitblock".to_owned(), json!([serialize_hex(block)]))).collect();
        if let Some(refusal) =
            self.batch(&submissions).await?.into_iter().find(|answer| *answer != Answer::Ok(Value::Null))
        {
            return Err(format!("it refused a block of the fixtures' chain: {refusal:?}"));
        }
        let deadline = Instant::now() + START_TIMEOUT;
        let indexed = json!({"synced": true, "best_block_height": blocks.len()});
        while self.expect("getindexinfo", &json!([])).await?["txindex"] != indexed {
            if Instant::now() > deadline {
                return Err("it did not index the fixtures' chain".into());
            }
            time::sleep(POLL).await;
        }
        Ok(self)
    }

    pub async fn expect(&self, method: &str, params: &Value) -> Result<Value, String> {
        match self.call(method, params).await? {
            Answer::Ok(result) => Ok(result),
            refusal => Err(format!("it refused {method}: {refusal:?}")),
        }
    }

    pub async fn call(&self, method: &str, params: &Value) -> Result<Answer, String> {
        Ok(self.batch(&[(method.to_owned(), params.clone())]).await?.remove(0))
    }

    /// One answer for each call. An RPC error is a refusal whose class is `rpc` and its code.
    pub async fn batch(&self, calls: &[(String, Value)]) -> Result<Vec<Answer>, String> {
        #[derive(serde::Serialize)]
        struct Call<'a> {
            id: usize,
            method: &'a str,
            params: &'a Value,
        }
        #[derive(Deserialize)]
        struct Reply {
            id: usize,
            #[serde(default)]
            result: Value,
            error: Option<Refusal>,
        }
        #[derive(Deserialize)]
        struct Refusal {
            code: i64,
            message: String,
        }
        let calls: Vec<_> =
            calls.iter().enumerate().map(|(id, (method, params))| Call { id, method, params }).collect();
        let (user, password) = self.cookie.split_once(':').unwrap_or_default();
        let request = self.client.post(&self.url).basic_auth(user, Some(password)).body(farm_proto::to_json(&calls));
        let body = async { request.send().await?.error_for_status()?.bytes().await }.await;
        let body = body.map_err(|error| error.without_url().to_string())?;
        // Core quotes bad input in its errors, byte for byte.
        let replies: Vec<Reply> =
            serde_json::from_str(&String::from_utf8_lossy(&body)).map_err(|error| error.to_string())?;
        if !replies.iter().map(|reply| reply.id).eq(0..calls.len()) {
            return Err("its answers are not those of the calls".into());
        }
        let answer = |reply: Reply| match reply.error {
            Some(Refusal { code, message }) => Answer::rejected(&format!("rpc{code}"), message),
            None => Answer::Ok(reply.result),
        };
        Ok(replies.into_iter().map(answer).collect())
    }
}
