//! From `--controller` to a connection.

use std::{fs, path::PathBuf};

use clap::Args;
use farm_client::{Address, Controller};
use farm_kube::Cluster;
use farm_proto::grpc::{self, Description};
use futures::TryFutureExt;
use hyper_util::rt::TokioIo;

use crate::{cluster, exit::Failure, loopback, terminal, tokens};

/// In place of a URL: the controller in the cluster that `cluster up` made.
pub const CLUSTER: &str = "cluster";

const TOKEN_VARIABLE: &str = "PSBT_FARM_TOKEN";

#[derive(Args, Clone)]
pub struct LinkArgs {
    /// Use the farm that is running there: https://HOST:PORT, http://127.0.0.1:PORT, or `cluster`
    #[arg(long, value_name = "URL", env = "PSBT_FARM_CONTROLLER", hide_env_values = true)]
    controller: Option<String>,
    /// The file with your token [default: $PSBT_FARM_TOKEN, or the one that your controller on this machine wrote]
    #[arg(long, value_name = "FILE", env = "PSBT_FARM_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust this certificate authority for the controller, and not the system's
    #[arg(long, value_name = "FILE", env = "PSBT_FARM_TLS_CA")]
    tls_ca: Option<PathBuf>,
    /// The name in the controller's certificate, if it is not the URL's host
    #[arg(long, value_name = "NAME", env = "PSBT_FARM_TLS_NAME")]
    tls_name: Option<String>,
}

impl LinkArgs {
    /// Read here and not by clap, whose error would repeat whatever secret was put in the URL.
    pub fn address(&self) -> Result<Option<Address>, Failure> {
        let url = self.controller.as_deref().filter(|url| !url.is_empty());
        // In a cluster the name is only that of the certificate.
        url.map(|url| if url == CLUSTER { "https://psbt-farm" } else { url })
            .map(str::parse)
            .transpose()
            .map_err(Failure::input)
    }

    fn is_cluster(&self) -> bool {
        self.controller.as_deref() == Some(CLUSTER)
    }

    /// As they would be typed again, if a controller is named.
    pub fn flags(&self) -> Option<String> {
        if self.is_cluster() {
            return Some(format!("--controller {CLUSTER}"));
        }
        let name = self.tls_name.as_ref().map(PathBuf::from);
        let files = [("--tls-name", &name), ("--token-file", &self.token_file), ("--tls-ca", &self.tls_ca)];
        let files = files
            .iter()
            .filter_map(|(flag, file)| Some(format!(" {flag} {}", shlex::try_quote(file.as_ref()?.to_str()?).ok()?)));
        Some(format!("--controller {}{}", self.address().ok()??, files.collect::<String>()))
    }

    pub fn required(&self) -> Result<Address, Failure> {
        self.address()?.ok_or_else(|| Failure::input("this needs --controller URL"))
    }

    /// `role` is the token to look for beside a controller on this machine or in its cluster. Without an uploader's,
    /// the submitter's is used.
    pub async fn client(&self, role: &str) -> Result<grpc::Client, Failure> {
        let address = self.required()?;
        let no_tls = |error| Failure::input(format!("cannot set up TLS: {}", Failure::cause(&error)));
        let roles = if role == tokens::UPLOADER { &[role, tokens::SUBMITTER][..] } else { &[role] };
        farm_runtime::install_tls();
        if self.is_cluster() {
            let cluster = Cluster::open(&cluster::kubeconfig()?, cluster::NAME).await.map_err(Failure::input)?;
            let (authority, token) = cluster.access(roles).await.map_err(Failure::farm)?;
            let connector = tower::service_fn(move |_| cluster.clone().connect().map_ok(TokioIo::new));
            let endpoint = address.endpoint(Some(authority), None).map_err(no_tls)?;
            return Ok(grpc::client(endpoint.connect_with_connector_lazy(connector), &token));
        }
        let folder = address.local_port().and_then(|port| tokens::local_folder(port).ok());
        let beside = roles.iter().filter_map(|role| Some(folder.as_ref()?.join(role))).find(|file| file.exists());
        let token = match (&self.token_file, std::env::var(TOKEN_VARIABLE), &beside) {
            (None, Ok(token), _) => tokens::checked(&token, TOKEN_VARIABLE)?,
            (Some(file), ..) | (.., Some(file)) => tokens::read(file)?,
            _ => {
                return Err(Failure::input(format!(
                    "there is no token for {address}: no controller of yours has listened there, so pass --token-file or set {TOKEN_VARIABLE}"
                )));
            }
        };
        let read = |file: &PathBuf| {
            fs::read(file).map_err(|error| Failure::input(format!("cannot read {}: {error}", file.display())))
        };
        let endpoint = address.endpoint(self.tls_ca.as_ref().map(read).transpose()?, self.tls_name.as_deref());
        let (endpoint, own) = (endpoint.map_err(no_tls)?, tower::service_fn(loopback::connect_to_own));
        let is_own_controller = self.token_file.is_none() && std::env::var(TOKEN_VARIABLE).is_err();
        Ok(grpc::client(
            if is_own_controller { endpoint.connect_with_connector_lazy(own) } else { endpoint.connect_lazy() },
            &token,
        ))
    }

    pub async fn controller(&self, role: &str) -> Result<Controller, Failure> {
        Ok(Controller::new(self.client(role).await?, terminal::remark))
    }

    /// The controller, if one is named, once it has answered.
    pub async fn connect(&self) -> Result<Option<(Controller, Description)>, Failure> {
        let Some(address) = self.address()? else { return Ok(None) };
        let controller = self.controller(tokens::SUBMITTER).await?;
        match controller.describe().await {
            Ok(description) => Ok(Some((controller, description))),
            Err(status) if grpc::may_pass(&status) => {
                Err(Failure::farm(format!("cannot reach {address}: {}", grpc::explain(&status))))
            }
            Err(status) => Err(status.into()),
        }
    }
}
