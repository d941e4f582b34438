//! Google's application default credentials, for Vertex: a service account's key, or a user's from `gcloud`.

use std::path::PathBuf;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use perennial_config::{Config, read_text};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use serde::Deserialize;
use serde_json::{Value, json};

use super::oauth::Answer;
use crate::fault::{Fault, Kind};
use crate::provider::Provider;

const TOKEN_URL: &str = "https://oauth2.googleapis.com/token";

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Credentials {
    ServiceAccount {
        client_email: String,
        private_key: String,
        token_uri: String,
    },
    AuthorizedUser {
        client_id: String,
        client_secret: String,
        refresh_token: String,
        token_uri: Option<String>,
    },
}

pub fn credentials_file(config: &Config) -> Option<PathBuf> {
    let path = |name| config.var(name).map(|path| config.home.resolve(path.expose()));
    let gcloud = || Some(path("HOME")?.join(".config/gcloud/application_default_credentials.json"));
    path("GOOGLE_APPLICATION_CREDENTIALS").or_else(|| gcloud().filter(|file| file.exists()))
}

pub async fn token(provider: &Provider) -> Result<String, Fault> {
    let mut minted = provider.bearer.minted.lock().await;
    let refused = provider.bearer.take_distrust();
    if let Some(tokens) = minted.as_ref().filter(|tokens| !refused && !tokens.are_due()) {
        return Ok(tokens.access.clone());
    }
    let file = credentials_file(&provider.live.config()).unwrap_or_default();
    let unusable = |why: &str| Kind::Missing.because(format!("cannot use {}: {why}", file.display()));
    let text = read_text(&file).map_err(|error| unusable(&error.to_string()))?;
    let credentials = serde_json::from_str(&text.ok_or_else(|| unusable("there is no such file"))?)
        .map_err(|_| unusable("it is neither a service account's key nor a user's credentials"))?;
    let (http, net) = (provider.client()?, provider.live.net());
    let request = match credentials {
        Credentials::ServiceAccount { client_email, private_key, token_uri } => {
            let now = Timestamp::now().as_second();
            let scope = "https://www.googleapis.com/auth/cloud-platform";
            let claims = json!({ "iss": client_email, "scope": scope, "aud": token_uri, "iat": now, "exp": now + 3600 });
            net.scrubber().add(&private_key);
            let assertion =
                jwt(&claims, &private_key).ok_or_else(|| unusable("its private key is damaged"))?;
            let grant = "urn:ietf:params:oauth:grant-type:jwt-bearer";
            http.post(token_uri).form(&[("grant_type", grant), ("assertion", &assertion)])
        }
        Credentials::AuthorizedUser { client_id, client_secret, refresh_token, token_uri } => {
            net.scrubber().add(&refresh_token);
            http.post(token_uri.as_deref().unwrap_or(TOKEN_URL)).form(&[
                ("grant_type", "refresh_token"),
                ("client_id", &client_id),
                ("client_secret", &client_secret),
                ("refresh_token", &refresh_token),
            ])
        }
    };
    let tokens = Answer::to(request).await?.tokens();
    let tokens =
        tokens.map_err(|fault| fault.kind.because(format!("Google: {}", provider.live.scrub(&fault.why))))?;
    net.scrubber().add(&tokens.access);
    Ok(minted.insert(tokens).access.clone())
}

fn jwt(claims: &Value, pem: &str) -> Option<String> {
    let encoded: String = pem.lines().filter(|line| !line.starts_with("-----")).collect();
    let key = RsaKeyPair::from_pkcs8(&BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    let parts = [&json!({ "alg": "RS256", "typ": "JWT" }), claims];
    let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let mut signature = vec![0; key.public().modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature).ok()?;
    Some(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}
