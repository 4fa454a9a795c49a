//! Whom a TLS client trusts, and who it says it is. There is no way to skip the check of a certificate.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{CertificateError, ClientConfig, RootCertStore};

use crate::Error;

/// Files in PEM form. They are read for each connection, so they can be renewed while a service runs.
#[derive(Clone, Default)]
pub struct Tls {
    /// The authorities to trust in place of the system's.
    pub ca: Option<PathBuf>,
    /// The client's certificate chain and its private key.
    pub identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn config(&self) -> Result<Arc<ClientConfig>, Error> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(self.authorities()?);
        if roots.is_empty() {
            return Err(Error::failed(match &self.ca {
                Some(path) => format!("{} holds no usable certificate", path.display()),
                None => "this system trusts no certificate authority; install some, or add `ca=FILE`".into(),
            }));
        }
        let builder = ClientConfig::builder_with_provider(provider());
        let builder =
            builder.with_safe_default_protocol_versions().map_err(Error::failed)?.with_root_certificates(roots);
        let Some((chain, key)) = &self.identity else { return Ok(Arc::new(builder.with_no_client_auth())) };
        let config = builder.with_client_auth_cert(certificates(chain)?, private_key(key)?);
        let unfit =
            |error| Error::failed(format!("cannot use {} with {}: {}", chain.display(), key.display(), cause(&error)));
        config.map(Arc::new).map_err(unfit)
    }

    pub fn authorities(&self) -> Result<Vec<CertificateDer<'static>>, Error> {
        self.ca.as_deref().map_or_else(|| Ok(rustls_native_certs::load_native_certs().certs), certificates)
    }
}

#[allow(deprecated, reason = "ring lacks only post-quantum key exchange, and builds with nothing but a C compiler")]
pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// What went wrong, and what to do about the usual cases.
pub fn explain(error: &rustls::Error) -> String {
    format!("TLS failed: {}", cause(error))
}

fn cause(error: &rustls::Error) -> String {
    const REISSUE: &str = "sign it again with `openssl x509 -req … -extfile FILE`, where FILE has the lines \
        `basicConstraints=CA:FALSE` and `subjectAltName=DNS:HOST` (or `IP:ADDRESS`)";
    use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
    // The certificate library's errors come through rustls only as text.
    let says = |name: &str| format!("{error:?}").contains(name);
    match error {
        InvalidCertificate(_) if says("UnsupportedCertVersion") => {
            format!("the certificate is of X.509 version 1, which has no extensions and so can name no host; {REISSUE}")
        }
        InvalidCertificate(_) if says("CaUsedAsEndEntity") => format!(
            "the server presents an authority's certificate (CA:TRUE) as its own; give it a certificate of its own, \
             or {REISSUE}"
        ),
        InvalidCertificate(CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. }) => {
            format!(
                "{error}. Only subjectAltName counts, and not the common name; use a name that it has, or {REISSUE}"
            )
        }
        InvalidCertificate(CertificateError::UnknownIssuer) => {
            format!("{error}; to trust an authority of your own, add `ca=FILE`")
        }
        AlertReceived(rustls::AlertDescription::CertificateRequired) => format!("{error}; add `cert=FILE&key=FILE`"),
        InvalidMessage(_) => format!("{error}; does this port speak TLS?"),
        _ => error.to_string(),
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let chain: Option<Vec<_>> = CertificateDer::pem_slice_iter(&read(path)?).map(Result::ok).collect();
    let none = || Error::failed(format!("{} holds no certificate in PEM form", path.display()));
    chain.filter(|chain| !chain.is_empty()).ok_or_else(none)
}

/// The parser's errors quote the file, so they are not passed on.
fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>, Error> {
    let none = |_| Error::failed(format!("{} holds no unencrypted private key in PEM form", path.display()));
    PrivateKeyDer::from_pem_slice(&read(path)?).map_err(none)
}

fn read(path: &Path) -> Result<Vec<u8>, Error> {
    std::fs::read(path).map_err(|error| Error::io(format!("cannot read {}", path.display()), error))
}
