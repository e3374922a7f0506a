//! A row of the table of operations: a route, and what its handler's signature says of it.

use std::future::Future;
use std::sync::Arc;

use axum::handler::Handler;
use axum::http::StatusCode;
use axum::routing::{self, MethodRouter};

use super::openapi::Entry;
use crate::routes::App;

/// An argument or a result of a handler. It adds to the operation's entry what a client must know.
pub(super) trait Described {
    fn describe(entry: &mut Entry<'_>);
}

/// A handler whose arguments and result are all [`Described`].
pub(super) trait Signature<Arguments> {
    fn describe(entry: &mut Entry<'_>);
}

macro_rules! signature {
    ($($argument:ident),+) => {
        impl<F, Reply, $($argument: Described),+> Signature<($($argument,)+)> for F
        where
            F: Fn($($argument),+) -> Reply,
            Reply: Future<Output: Described>,
        {
            fn describe(entry: &mut Entry<'_>) {
                $($argument::describe(entry);)+
                <Reply::Output as Described>::describe(entry);
            }
        }
    };
}

signature!(A);
signature!(A, B);
signature!(A, B, C);
signature!(A, B, C, D);
signature!(A, B, C, D, E);

/// An operation that has yet to be given its name.
pub(super) struct Unnamed(Operation);

pub(super) struct Operation {
    /// In lower case, as OpenAPI has it.
    pub(super) method: &'static str,
    pub(super) path: &'static str,
    pub(super) route: MethodRouter<Arc<App>>,
    pub(super) id: &'static str,
    pub(super) summary: &'static str,
    pub(super) signature: fn(&mut Entry<'_>),
    pub(super) refusals: Vec<(StatusCode, &'static str)>,
}

impl Operation {
    pub(super) fn get<H, T: 'static, A>(path: &'static str, handler: H) -> Unnamed
    where
        H: Handler<T, Arc<App>> + Signature<A>,
    {
        Self::of("get", path, routing::get(handler), H::describe)
    }

    pub(super) fn post<H, T: 'static, A>(path: &'static str, handler: H) -> Unnamed
    where
        H: Handler<T, Arc<App>> + Signature<A>,
    {
        Self::of("post", path, routing::post(handler), H::describe)
    }

    fn of(
        method: &'static str,
        path: &'static str,
        route: MethodRouter<Arc<App>>,
        signature: fn(&mut Entry<'_>),
    ) -> Unnamed {
        Unnamed(Self {
            method,
            path,
            route,
            id: "",
            summary: "",
            signature,
            refusals: Vec::new(),
        })
    }

    /// A refusal that the handler itself gives, and why.
    pub(super) fn refuses(mut self, status: StatusCode, why: &'static str) -> Self {
        self.refusals.push((status, why));
        self
    }
}

impl Unnamed {
    /// Generated clients call their method by `id`.
    pub(super) fn named(self, id: &'static str, summary: &'static str) -> Operation {
        Operation {
            id,
            summary,
            ..self.0
        }
    }
}
