//! A client's way to a controller in a cluster, through the API server.

use std::{io, path::Path};

use k8s_openapi::api::core::v1::{Pod, Secret};
use kube::{
    Api, Client, Config, ResourceExt,
    api::ListParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use tokio::io::{AsyncRead, AsyncWrite};

use crate::{
    explain,
    manifests::{COMPONENT, INSTANCE},
};

const PORT: u16 = 7878;

#[derive(Clone)]
pub struct Cluster {
    client: Client,
    /// Of the Helm release and its namespace.
    name: String,
}

impl Cluster {
    /// Only ever by a file that is named, and never by whichever cluster is current.
    pub async fn open(kubeconfig: &Path, name: &str) -> Result<Self, String> {
        let config = async {
            Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig)?, &KubeConfigOptions::default()).await
        };
        let config = config.await.map_err(|error| format!("cannot use {}: {error}", kubeconfig.display()))?;
        Ok(Self { client: Client::try_from(config).map_err(explain)?, name: name.to_owned() })
    }

    /// The certificate authority, and the token of the first of `roles` that has one.
    pub async fn access(&self, roles: &[&str]) -> Result<(Vec<u8>, String), String> {
        let secret =
            Api::<Secret>::namespaced(self.client.clone(), &self.name).get(&self.name).await.map_err(explain)?;
        let mut data = secret.data.unwrap_or_default();
        let token = roles.iter().find_map(|role| data.remove(*role)).unwrap_or_default();
        Ok((data.remove("ca.crt").unwrap_or_default().0, String::from_utf8_lossy(&token.0).into_owned()))
    }

    /// To whichever pod is the controller now.
    pub async fn connect(self) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send + 'static> {
        let (pods, failed) =
            (Api::<Pod>::namespaced(self.client, &self.name), |error| io::Error::other(explain(error)));
        let running = ListParams::default()
            .labels(&format!("{INSTANCE}={},{COMPONENT}=controller", self.name))
            .fields("status.phase=Running");
        let found = pods
            .list(&running)
            .await
            .map_err(failed)?
            .into_iter()
            .find(|pod| pod.metadata.deletion_timestamp.is_none());
        let pod = found.ok_or_else(|| io::Error::other("the controller's pod is not running"))?;
        let mut forwarder = pods.portforward(&pod.name_any(), &[PORT]).await.map_err(failed)?;
        forwarder.take_stream(PORT).ok_or_else(|| io::Error::other("the port is not forwarded"))
    }
}
