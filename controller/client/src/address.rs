//! A controller's URL. A token never leaves this machine without TLS.

use std::{fmt, net::IpAddr, str::FromStr, time::Duration};

use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Uri};

/// A connection that has been silent this long is pinged, and is given up if that takes as long again.
const SILENCE: Duration = Duration::from_secs(15);

#[derive(Clone, Debug)]
pub struct Address(Uri);

impl FromStr for Address {
    type Err = &'static str;

    /// The errors never repeat the text, which may hold a secret.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const FORM: &str = "a controller's address is https://HOST:PORT, or http://127.0.0.1:PORT on this machine";
        let text = text.trim();
        let uri: Uri =
            if text.contains("://") { text.parse() } else { format!("http://{text}").parse() }.map_err(|_| FORM)?;
        let is_bare = uri.authority().is_some_and(|authority| !authority.as_str().contains('@'))
            && uri.path_and_query().is_none_or(|rest| rest == "/");
        let address = Self(uri);
        match address.0.scheme_str() {
            Some("https") if is_bare => Ok(address),
            Some("http") if is_bare && address.is_loopback() => Ok(address),
            Some("http") if is_bare => Err(
                "a controller on another machine is reached with https://, so that tokens are not sent in the clear",
            ),
            _ => Err(FORM),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0.to_string().trim_end_matches('/'))
    }
}

impl Address {
    fn host(&self) -> &str {
        self.0.host().unwrap_or_default().trim_matches(['[', ']'])
    }

    fn is_loopback(&self) -> bool {
        self.host() == "localhost" || self.host().parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
    }

    /// The port, if the controller is on this machine.
    pub fn local_port(&self) -> Option<u16> {
        self.0.port_u16().filter(|_| self.is_loopback())
    }

    /// With an `authority`, no other is trusted. With a `name`, the certificate must have that and not the host's.
    pub fn endpoint(
        &self,
        authority: Option<Vec<u8>>,
        name: Option<&str>,
    ) -> Result<Endpoint, tonic::transport::Error> {
        let mut endpoint = Endpoint::from(self.0.clone()).connect_timeout(SILENCE).http2_adaptive_window(true);
        endpoint = endpoint.http2_keep_alive_interval(SILENCE).keep_alive_timeout(SILENCE);
        if self.0.scheme_str() == Some("https") {
            let tls = ClientTlsConfig::new().domain_name(name.unwrap_or(self.host())).timeout(SILENCE);
            endpoint = endpoint.tls_config(match authority {
                Some(pem) => tls.ca_certificate(Certificate::from_pem(pem)),
                None => tls.with_native_roots(),
            })?;
        }
        Ok(endpoint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_goes_without_tls() {
        for (text, port) in [
            ("127.0.0.1:7878", Some(7878)),
            ("http://[::1]:1/", Some(1)),
            ("http://localhost:2", Some(2)),
            ("https://farm.test:3", None),
        ] {
            assert_eq!(text.parse::<Address>().unwrap().local_port(), port, "{text}");
        }
        for text in [
            "",
            "farm.test:1",
            "http://192.0.2.1:1",
            "http://127.0.0.1.farm.test:1",
            "https://me:secret@farm.test",
            "https://farm.test/x",
            "ftp://localhost",
        ] {
            assert!(text.parse::<Address>().is_err(), "{text}");
        }
    }
}
