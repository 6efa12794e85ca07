//! From `--controller` to a connection, and from a selection to libraries that are ready on that farm.

use std::{fs, path::PathBuf};

use clap::Args;
use farm_bundler::{Choice, Wanted};
use farm_client::{Address, Controller};
use farm_proto::{
    Provision,
    grpc::{self, Description, ProvideRequest},
};

use crate::{
    exit::Failure,
    loopback,
    machine::{self, Machine},
    provision, terminal, tokens,
};

const TOKEN_VARIABLE: &str = "PSBT_FARM_TOKEN";

#[derive(Args, Clone)]
pub struct LinkArgs {
    /// Use the farm that is running there: https://HOST:PORT, or http://127.0.0.1:PORT
    #[arg(long, value_name = "URL", env = "PSBT_FARM_CONTROLLER", hide_env_values = true)]
    controller: Option<String>,
    /// The file with your token [default: $PSBT_FARM_TOKEN, or the one that your controller on this machine wrote]
    #[arg(long, value_name = "FILE", env = "PSBT_FARM_TOKEN_FILE")]
    token_file: Option<PathBuf>,
    /// Trust this certificate authority for the controller, and not the system's
    #[arg(long, value_name = "FILE", env = "PSBT_FARM_TLS_CA")]
    tls_ca: Option<PathBuf>,
}

impl LinkArgs {
    /// Read here and not by clap, whose error would repeat whatever secret was put in the URL.
    pub fn address(&self) -> Result<Option<Address>, Failure> {
        self.controller.as_deref().filter(|url| !url.is_empty()).map(str::parse).transpose().map_err(Failure::input)
    }

    /// As they would be typed again, if a controller is named.
    pub fn flags(&self) -> Option<String> {
        let files = [("--token-file", &self.token_file), ("--tls-ca", &self.tls_ca)];
        let files = files
            .iter()
            .filter_map(|(flag, file)| Some(format!(" {flag} {}", shlex::try_quote(file.as_ref()?.to_str()?).ok()?)));
        Some(format!("--controller {}{}", self.address().ok()??, files.collect::<String>()))
    }

    pub fn required(&self) -> Result<Address, Failure> {
        self.address()?.ok_or_else(|| Failure::input("this needs --controller URL"))
    }

    /// `role` is the token to look for beside a controller on this machine.
    pub fn client(&self, address: &Address, role: &str) -> Result<grpc::Client, Failure> {
        let is_own_controller = self.token_file.is_none() && std::env::var(TOKEN_VARIABLE).is_err();
        let token = match (&self.token_file, std::env::var(TOKEN_VARIABLE), address.local_port()) {
            (Some(file), ..) => tokens::read(file)?,
            (None, Ok(token), _) => tokens::checked(&token, TOKEN_VARIABLE)?,
            (None, _, Some(port)) if tokens::local_folder(port)?.join(role).exists() => {
                tokens::read(&tokens::local_folder(port)?.join(role))?
            }
            _ if role == tokens::UPLOADER => return self.client(address, tokens::SUBMITTER),
            _ => {
                return Err(Failure::input(format!(
                    "there is no token for {address}: no controller of yours has listened there, so pass --token-file or set {TOKEN_VARIABLE}"
                )));
            }
        };
        let read = |file: &PathBuf| {
            fs::read(file).map_err(|error| Failure::input(format!("cannot read {}: {error}", file.display())))
        };
        farm_runtime::install_tls();
        let endpoint = address.endpoint(self.tls_ca.as_ref().map(read).transpose()?);
        let endpoint =
            endpoint.map_err(|error| Failure::input(format!("cannot set up TLS: {}", Failure::cause(&error))))?;
        let own = tower::service_fn(loopback::connect_to_own);
        Ok(grpc::client(
            if is_own_controller { endpoint.connect_with_connector_lazy(own) } else { endpoint.connect_lazy() },
            &token,
        ))
    }

    /// The controller, if one is named, once it has answered.
    pub async fn connect(&self) -> Result<Option<(Controller, Description)>, Failure> {
        let Some(address) = self.address()? else { return Ok(None) };
        let controller = Controller::new(self.client(&address, tokens::SUBMITTER)?, terminal::remark);
        match controller.describe().await {
            Ok(description) => Ok(Some((controller, description))),
            Err(status) if grpc::may_pass(&status) => {
                Err(Failure::farm(format!("cannot reach {address}: {}", grpc::explain(&status))))
            }
            Err(status) => Err(status.into()),
        }
    }

    /// The controller builds what it has an adapter for and a registry has. The rest is built here, and sent.
    pub async fn provide(
        &self,
        controller: &Controller,
        machine: &Machine,
        choices: &[Choice],
        partners: &[String],
    ) -> Result<Provision, Failure> {
        let (own_partners, partners): (Vec<_>, Vec<_>) =
            partners.iter().cloned().partition(|name| machine.is_own(name));
        let (mut own, mut chosen) = (Vec::new(), Vec::new());
        for Choice { name, wanted } in choices {
            for wanted in if wanted.is_empty() { &[Wanted::Pinned] } else { &wanted[..] } {
                match machine.is_own(name) || wanted.is_checkout() {
                    true => own.push(Choice { name: name.clone(), wanted: vec![wanted.clone()] }),
                    false => chosen.push(format!("{name}@{wanted}")),
                }
            }
        }
        let releases = machine.releases(&own, None).await?;
        let mut provision = controller.provide(ProvideRequest { chosen, partners }).await?;

        let (libraries, programs) = machine.libraries(&machine.with_partners(&releases, &own_partners)).await;
        if !programs.is_empty() && provision.farm.platform != machine::build().platform {
            return Err(Failure::input(format!(
                "a local build cannot run on that farm, which is {}",
                provision.farm.platform
            )));
        }
        let uploader = Controller::new(self.client(&self.required()?, tokens::UPLOADER)?, terminal::remark);
        for built in programs.iter().filter_map(|program| machine.cache.bundle(program.digest)) {
            uploader.upload(built.bundle.digest, &built.archive().map_err(Failure::farm)?).await?;
        }
        provision.chosen.extend(provision::chosen(&libraries, &releases));
        provision.libraries.extend(libraries);
        machine::sort(&mut provision.libraries);
        Ok(provision)
    }
}
