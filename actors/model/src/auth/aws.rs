//! AWS Signature Version 4, for Bedrock.

use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use perennial_config::{Config, read_text};
use perennial_env::Live;
use reqwest::Request;
use sha2::{Digest, Sha256};
use url::Position;

use crate::fault::{Fault, Kind};

const SERVICE: &str = "bedrock-mantle";

pub struct Identity {
    id: String,
    secret: String,
    session: Option<String>,
}

impl Identity {
    /// From the usual variables, or else from the profile in the shared credentials file.
    pub fn find(config: &Config) -> Option<Self> {
        let var = |name: &str| config.var(name).map(|value| value.expose().trim().to_owned());
        Self::from(var).or_else(|| {
            let file =
                var("AWS_SHARED_CREDENTIALS_FILE").or(var("HOME").map(|home| home + "/.aws/credentials"))?;
            let text = read_text(config.home.resolve(file)).ok()??;
            let heading = format!("[{}]", var("AWS_PROFILE").as_deref().unwrap_or("default"));
            let profile = text.lines().map(str::trim).skip_while(|line| *line != heading).skip(1);
            let entries =
                profile.take_while(|line| !line.starts_with('[')).filter_map(|line| line.split_once('='));
            Self::from(|name| {
                let (_, value) = entries.clone().find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
                Some(value.trim().to_owned())
            })
        })
    }

    fn from(get: impl Fn(&str) -> Option<String>) -> Option<Self> {
        let (id, secret) = (get("AWS_ACCESS_KEY_ID")?, get("AWS_SECRET_ACCESS_KEY")?);
        Some(Self { id, secret, session: get("AWS_SESSION_TOKEN") })
    }
}

/// Bedrock's paths need no escaping, and its requests have no query.
pub fn sign(request: &mut Request, live: &Live) -> Result<(), Fault> {
    let config = live.config();
    let unusable = || Kind::Missing.because("the AWS credentials cannot be used: check them");
    let identity = Identity::find(&config).ok_or_else(unusable)?;
    identity.session.iter().chain([&identity.secret]).for_each(|secret| live.net().scrubber().add(secret));

    let url = request.url();
    let in_host =
        url.host_str().and_then(|host| host.split('.').skip_while(|label| *label != SERVICE).nth(1));
    let set = config.var("AWS_REGION");
    let region = in_host.or(set.as_ref().map(|region| region.expose())).unwrap_or("us-east-1");
    let now = Timestamp::now();
    let time = now.strftime("%Y%m%dT%H%M%SZ").to_string();
    let scope = format!("{}/{region}/{SERVICE}/aws4_request", now.strftime("%Y%m%d"));

    let mut headers = vec![
        ("host", url[Position::BeforeHost..Position::AfterPort].to_owned()),
        ("x-amz-date", time.clone()),
    ];
    headers.extend(identity.session.map(|token| ("x-amz-security-token", token)));
    let lines: String = headers.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
    let names = headers.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
    let body = hash(request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    let canonical = format!("{}\n{}\n\n{lines}\n{names}\n{body}", request.method(), url.path());
    let statement = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{}", hash(canonical.as_bytes()));
    let signature =
        scope.split('/').chain([&*statement]).fold(format!("AWS4{}", identity.secret).into_bytes(), mac);

    let (id, signature) = (identity.id, hex::encode(signature));
    let proof =
        format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
    for (name, value) in headers.into_iter().skip(1).chain([("authorization", proof)]) {
        request.headers_mut().insert(name, value.try_into().map_err(|_| unusable())?);
    }
    Ok(())
}

fn hash(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn mac(key: Vec<u8>, text: &str) -> Vec<u8> {
    let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
    mac.chain_update(text).finalize().into_bytes().to_vec()
}
