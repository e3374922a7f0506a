//! The console: pages in the browser, over the admin API.
//!
//! The pages are static. They call the admin API's own handlers, which are mounted a second time
//! beneath `/console`, where a session's cookie stands in for credentials. So the cookie opens
//! nothing else, and the console can do nothing that the API cannot.

mod cookies;
mod guard;
mod link;
mod oidc;
mod pages;
mod session;
mod sign_in;
mod voucher;

use std::sync::Arc;

use axum::middleware;
use axum::routing::{MethodRouter, get};
use url::Url;

pub(crate) use self::guard::SignedIn;
pub use self::link::{SignInLink, sign_in_link};
pub(crate) use self::oidc::Discovery;
use crate::admin;
use crate::routes::App;

const ROOT: &str = "/console";

pub(crate) fn routes(app: &Arc<App>) -> Vec<(String, MethodRouter<Arc<App>>)> {
    let session = get(sign_in::show).post(sign_in::begin).delete(sign_in::end);
    let mut routes = pages::routes();
    routes.extend([
        (
            "/session".to_owned(),
            session.layer(middleware::from_fn(guard::only_our_pages)),
        ),
        ("/oidc".to_owned(), get(oidc::leave)),
        (oidc::CALLBACK.to_owned(), get(oidc::come_back)),
    ]);
    let signed_in = middleware::from_fn_with_state(Arc::clone(app), guard::only_signed_in);
    for (path, handler) in admin::routes() {
        let handler: MethodRouter<_> = handler.layer(signed_in.clone());
        let ours = middleware::from_fn(guard::only_our_pages);
        routes.push((path, handler.layer(ours)));
    }
    let hardened = routes.into_iter().map(|(path, handler)| {
        let handler = handler.layer(middleware::map_response(guard::harden));
        (format!("{ROOT}{path}"), handler)
    });
    hardened.collect()
}

/// The public address of the console, without a trailing slash.
fn address(public_url: &Url) -> String {
    let base = public_url.as_str().trim_end_matches('/');
    format!("{base}{ROOT}")
}
