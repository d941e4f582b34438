//! Errors, in OpenAI's shape.

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use perennial_protocol::{
    event::{Outcome, Status},
    session::Refusal,
};
use serde_json::{Value, json};

use crate::auth::{self, Denial};

#[derive(Debug, PartialEq)]
pub(super) struct ApiError {
    status: StatusCode,
    pub message: String,
    code: Option<String>,
    /// A turn ran, so a client's automatic retry would repeat what it did.
    is_final: bool,
}

impl ApiError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), code: None, is_final: false }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn code(self, code: impl Into<String>) -> Self {
        Self { code: Some(code.into()), ..self }
    }

    pub fn after_turn(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// For a turn that ended without an answer.
    pub fn unanswered(outcome: &Outcome) -> Self {
        let status = match outcome.status {
            Status::Stopped | Status::Interrupted => StatusCode::CONFLICT,
            Status::OutOfBudget => StatusCode::TOO_MANY_REQUESTS,
            Status::OutOfTime => StatusCode::GATEWAY_TIMEOUT,
            Status::Unavailable => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_GATEWAY,
        };
        Self::new(status, &outcome.text).code(outcome.status.to_string().replace(' ', "_")).after_turn()
    }

    pub fn body(&self) -> Value {
        let kind = match self.status.as_u16() {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        json!({ "error": { "message": self.message, "type": kind, "param": null, "code": self.code } })
    }
}

impl From<Refusal> for ApiError {
    fn from(refusal: Refusal) -> Self {
        let status = match refusal {
            Refusal::Invalid(_) => StatusCode::BAD_REQUEST,
            Refusal::NotFound(_) => StatusCode::NOT_FOUND,
            Refusal::Forbidden(_) => StatusCode::FORBIDDEN,
            Refusal::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
            Refusal::Failed(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, refusal.to_string())
    }
}

impl From<Denial> for ApiError {
    fn from(denial: Denial) -> Self {
        match denial {
            Denial::Store(error) => Refusal::from(error).into(),
            Denial::Throttled => {
                Self::new(StatusCode::TOO_MANY_REQUESTS, denial.to_string()).code("too_many_logins")
            }
            _ => Self::new(StatusCode::UNAUTHORIZED, denial.to_string()).code("invalid_api_key"),
        }
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(self.body())).into_response();
        let headers = response.headers_mut();
        match self.status {
            _ if self.is_final => headers.insert("x-should-retry", HeaderValue::from_static("false")),
            StatusCode::UNAUTHORIZED => {
                headers.insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"))
            }
            StatusCode::TOO_MANY_REQUESTS => {
                headers.insert(header::RETRY_AFTER, auth::WINDOW.as_secs().into())
            }
            _ => None,
        };
        response
    }
}
