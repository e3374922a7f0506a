//! TLS to the database, set by the parameters that libpq has for it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use tokio_postgres::config::SslMode;

use super::UrlError;

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyCa,
    VerifyFull,
}

#[derive(Clone, Default, PartialEq)]
pub(super) struct Tls {
    mode: Option<Mode>,
    /// Without it, the system's authorities.
    roots: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

impl Tls {
    /// Takes a parameter of the URL, if it is about TLS.
    pub(super) fn take(&mut self, parameter: &str, folder: &Path) -> Result<bool, UrlError> {
        let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
        let value = percent_decode_str(value).decode_utf8_lossy();
        let file = Some(folder.join(&*value));
        match (name, &*value) {
            ("sslmode", "disable") => self.mode = Some(Mode::Disable),
            ("sslmode", "allow" | "prefer") => self.mode = Some(Mode::Prefer),
            ("sslmode", "require") => self.mode = Some(Mode::Require),
            ("sslmode", "verify-ca") => self.mode = Some(Mode::VerifyCa),
            ("sslmode", "verify-full") | ("sslrootcert", "system") => {
                self.mode = Some(Mode::VerifyFull);
            }
            ("sslmode", _) => {
                let modes = "disable, prefer, require, verify-ca or verify-full";
                return Err(UrlError(format!("sslmode must be {modes}")));
            }
            ("sslrootcert", _) => self.roots = file,
            ("sslcert", _) => self.certificate = file,
            ("sslkey", _) => self.key = file,
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Fills in the default. Unlike libpq's, it sends nothing to another machine unverified.
    pub(super) fn settle(&mut self, is_local: bool) -> Result<SslMode, UrlError> {
        if self.certificate.is_some() != self.key.is_some() {
            return Err(UrlError("sslcert and sslkey go together".into()));
        }
        let default = match is_local && self.roots.is_none() {
            true => Mode::Prefer,
            false => Mode::VerifyFull,
        };
        match *self.mode.get_or_insert(default) {
            Mode::Disable => Ok(SslMode::Disable),
            Mode::Prefer => Ok(SslMode::Prefer),
            Mode::VerifyCa if self.roots.is_none() => Err(UrlError(
                "sslmode=verify-ca needs sslrootcert, the file of the authority".into(),
            )),
            Mode::Require | Mode::VerifyCa | Mode::VerifyFull => Ok(SslMode::Require),
        }
    }

    pub(super) fn load(&self) -> Result<ClientConfig, String> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let checks_name = self.mode == Some(Mode::VerifyFull);
        let verifier: Arc<dyn ServerCertVerifier> = if checks_name && self.roots.is_none() {
            let system = rustls_platform_verifier::Verifier::new(Arc::clone(&provider));
            Arc::new(system.map_err(|error| error.to_string())?)
        } else {
            let roots = self
                .roots
                .as_deref()
                .filter(|_| self.mode >= Some(Mode::Require));
            Arc::new(Verifier {
                roots: roots.map(certificates).transpose()?,
                checks_name,
                algorithms: provider.signature_verification_algorithms,
            })
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?
            .dangerous()
            .with_custom_certificate_verifier(verifier);
        let mut config = match self.certificate.as_ref().zip(self.key.as_ref()) {
            Some((certificate, path)) => {
                let key = PrivateKeyDer::from_pem_file(path).map_err(|it| unreadable(path, it))?;
                let config = builder.with_client_auth_cert(certificates(certificate)?, key);
                config.map_err(|error| unreadable(path, error))?
            }
            None => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".into()];
        Ok(config)
    }
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    let all = CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    match all.map_err(|error| unreadable(path, error))? {
        all if all.is_empty() => Err(unreadable(path, "it holds no certificate in PEM")),
        all => Ok(all),
    }
}

fn unreadable(path: &Path, cause: impl std::fmt::Display) -> String {
    format!("{} cannot be used: {cause}", path.display())
}

/// Checks as much as the mode asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<Vec<CertificateDer<'static>>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        presented: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        // A self-signed certificate is its own authority, and could be no other server's.
        let roots = self.roots.as_ref();
        if let Some(roots) = roots.filter(|roots| !roots.iter().any(|root| root == presented)) {
            let mut anchors = RootCertStore::empty();
            anchors.add_parsable_certificates(roots.iter().cloned());
            let parsed = ParsedCertificate::try_from(presented)?;
            let algorithms = self.algorithms.all;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                &anchors,
                intermediates,
                now,
                algorithms,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
