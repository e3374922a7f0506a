//! TLS on the server's own port, for those who have no proxy in front of it.

use std::fmt;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use rustls::crypto::aws_lc_rs;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{InconsistentKeys, ServerConfig};
use tokio::net::TcpStream;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::server::TlsStream;

const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// A certificate chain and the key that belongs to it.
#[derive(Clone)]
pub struct Tls {
    acceptor: TlsAcceptor,
    certificate: CertificateDer<'static>,
}

/// Which of the two files cannot be used, and why.
#[derive(Debug, thiserror::Error)]
pub enum TlsError {
    /// The certificate's file.
    #[error("{0}")]
    Certificate(String),
    /// The key's file.
    #[error("{0}")]
    Key(String),
}

impl Tls {
    /// Reads two PEM files, which may be one and the same. The server's certificate comes first.
    pub fn load(certificate_file: &Path, key_file: &Path) -> Result<Self, TlsError> {
        let chain = read(certificate_file, "certificate", |text| {
            let chain = CertificateDer::pem_slice_iter(text).collect::<Result<Vec<_>, _>>()?;
            let first = chain.first().cloned().ok_or(pem::Error::NoItemsFound)?;
            Ok((first, chain))
        });
        let (certificate, chain) = chain.map_err(TlsError::Certificate)?;
        let what = "private key without a passphrase";
        let key = read(key_file, what, PrivateKeyDer::from_pem_slice).map_err(TlsError::Key)?;

        let (certificate_file, key_file) = (certificate_file.display(), key_file.display());
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()
            .expect("the default provider supports the default versions")
            .with_no_client_auth();
        let mut config = builder
            .with_single_cert(chain, key)
            .map_err(|error| match error {
                rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch) => {
                    TlsError::Key(format!(
                        "{key_file} is not the key of the first certificate in {certificate_file}"
                    ))
                }
                rustls::Error::InvalidCertificate(cause) => TlsError::Certificate(format!(
                    "the first certificate in {certificate_file} cannot be used: {cause}"
                )),
                cause => TlsError::Key(format!("the key in {key_file} cannot be used: {cause}")),
            })?;
        config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
        Ok(Self {
            acceptor: Arc::new(config).into(),
            certificate,
        })
    }

    /// The server's own certificate, in DER.
    pub fn certificate(&self) -> &[u8] {
        &self.certificate
    }

    pub(crate) async fn accept(&self, socket: TcpStream) -> Option<TlsStream<TcpStream>> {
        let handshake = tokio::time::timeout(HANDSHAKE_TIMEOUT, self.acceptor.accept(socket));
        let stream = handshake.await.unwrap_or_else(|late| Err(late.into()));
        stream
            .inspect_err(|error| tracing::debug!("a TLS handshake failed: {error}"))
            .ok()
    }
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}

/// The parser's own errors quote the file, which may hold a key, so they are not passed on.
fn read<T>(
    file: &Path,
    what: &str,
    parse: impl FnOnce(&[u8]) -> Result<T, pem::Error>,
) -> Result<T, String> {
    let name = file.display();
    let text = std::fs::read(file).map_err(|cause| format!("cannot read {name}: {cause}"))?;
    parse(text.strip_prefix(crate::body::BOM).unwrap_or(&text)).map_err(|error| match error {
        pem::Error::NoItemsFound => format!("{name} holds no {what} in PEM format"),
        _ => format!("{name} is damaged: it is not valid PEM"),
    })
}
