//! The checks before a route: which site calls, under which name, and with whose token.

use axum::{
    extract::{FromRequestParts, Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header, request::Parts},
    middleware::Next,
    response::{IntoResponse, Response},
};
use perennial_config::gateway::Gateway;
use url::{Host, Url};

use super::{ApiError, App};
use crate::auth::{Caller, Door};

/// Keeps out the pages of other sites, whether they call across origins or rebind a name.
pub(super) async fn check_site(
    State(app): State<App>,
    request: Request,
    next: Next,
) -> Result<Response, ApiError> {
    let headers = request.headers();
    admit(headers, &app.plane.env.config().gateway)
        .map_err(|why| ApiError::new(StatusCode::FORBIDDEN, why))?;
    let Some(origin) = headers.get(header::ORIGIN).cloned() else { return Ok(next.run(request).await) };
    let mut response = if request.method() == Method::OPTIONS {
        let mut allowed = HeaderMap::new();
        allowed.extend(
            headers
                .get(header::ACCESS_CONTROL_REQUEST_HEADERS)
                .map(|asked| (header::ACCESS_CONTROL_ALLOW_HEADERS, asked.clone())),
        );
        (StatusCode::NO_CONTENT, allowed).into_response()
    } else {
        next.run(request).await
    };
    response.headers_mut().extend([
        (header::ACCESS_CONTROL_ALLOW_ORIGIN, origin),
        (header::ACCESS_CONTROL_EXPOSE_HEADERS, HeaderValue::from_static("x-session-id, x-should-retry")),
        (header::VARY, HeaderValue::from_static("origin")),
    ]);
    Ok(response)
}

fn admit(headers: &HeaderMap, settings: &Gateway) -> Result<(), &'static str> {
    let text = |name: HeaderName| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let at = |scheme: &str| Url::parse(&format!("{scheme}://{}", text(header::HOST)?)).ok();
    let is_ours = at("http").is_some_and(|url| match url.host() {
        Some(Host::Domain(name)) => name == "localhost" || settings.hosts.iter().any(|host| host == name),
        // No one else's name stands behind an address.
        address => address.is_some(),
    });
    if !is_ours {
        return Err("unknown Host; add the name to `hosts` under [gateway]");
    }
    let is_welcome = |origin: Url| {
        let listed = settings.origins.iter().map(|url| url.get().origin());
        listed.chain(at(origin.scheme()).map(|own| own.origin())).any(|known| known == origin.origin())
    };
    match text(header::ORIGIN) {
        Some(origin) if !Url::parse(origin).is_ok_and(is_welcome) => {
            Err("unknown Origin; add the site to `origins` under [gateway]")
        }
        _ => Ok(()),
    }
}

/// The caller whose token is in the `Authorization` header.
pub(super) struct Bearer(pub Caller);

impl FromRequestParts<App> for Bearer {
    type Rejection = ApiError;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, ApiError> {
        let door = *parts.extensions.get::<Door>().expect("each connection says where it comes from");
        let value =
            parts.headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
        match value {
            Some((scheme, token)) if scheme.eq_ignore_ascii_case("bearer") => {
                Ok(Self(app.plane.auth.log_in(token.trim(), door).await?))
            }
            _ => {
                let why = "send `Authorization: Bearer TOKEN`, with PERENNIAL_TOKEN from the daemon's .env";
                Err(ApiError::new(StatusCode::UNAUTHORIZED, why).code("invalid_api_key"))
            }
        }
    }
}
