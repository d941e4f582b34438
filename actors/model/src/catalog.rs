//! The well-known providers, in the order in which one is looked for.

use perennial_config::providers::Api::{self, Anthropic, OpenaiChat, OpenaiResponses};

use self::Quirk::*;
use crate::auth::{self, Issuer};

#[derive(Debug, PartialEq)]
pub struct Known {
    pub name: &'static str,
    pub api: Api,
    /// `{NAME}` stands for a variable, and `{NAME=x}` gives it a default. Empty if it has to be set.
    pub url: &'static str,
    /// The variables that may hold its key.
    pub keys: &'static [&'static str],
    /// For a server that users run themselves, the variable that holds its address.
    pub host: Option<&'static str>,
    /// The model to use when its key is found and none is named.
    pub model: Option<&'static str>,
    /// Where its users sign in.
    pub login: Option<&'static Issuer>,
    pub quirks: &'static [Quirk],
}

/// A way in which a provider departs from its wire format, or adds to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quirk {
    /// It takes `prompt_cache_key`.
    CacheKey,
    /// It passes cache breakpoints on to Claude models.
    CacheMarks,
    /// It wants `max_completion_tokens` for `max_tokens`.
    CompletionTokens,
    /// It wants effort as `reasoning.effort`.
    NestedEffort,
    /// It streams reasoning, and refuses to be sent it back.
    NoReasoningBack,
    /// It refuses a call whose message has no `reasoning_content`.
    WantsReasoning,
    /// It refuses `stream_options`, and reports usage unasked.
    NoStreamOptions,
    /// A call's id is nine letters and digits.
    ShortIds,
    /// Each call that it is shown has to carry a thought signature.
    SignedCalls,
    /// `insufficient_quota` means "slow down".
    QuotaIsThrottle,
    /// The key goes in `api-key`.
    ApiKeyHeader,
    /// ChatGPT's back end: it takes no output limit, and lists models by the client's version.
    Codex,
    /// Claude is under `/anthropic`, and a request may be signed in place of a key.
    Bedrock,
    /// Claude has a path for each model, and tokens come from Google's credentials.
    Vertex,
    /// It tells the context size in force at `/props`.
    LlamaProps,
    /// It tells the context size in force at `/api/ps`.
    OllamaPs,
    /// It tells the context size in force at `/api/v0/models`.
    StudioModels,
}

impl Known {
    /// What is assumed of a provider that is not in the table.
    pub const OTHER: Self = hosted("", "", &[]);

    pub fn named(name: &str) -> Option<&'static Self> {
        KNOWN.iter().find(|known| known.name.eq_ignore_ascii_case(name))
    }

    const fn api(self, api: Api) -> Self {
        Self { api, ..self }
    }

    const fn model(self, model: &'static str) -> Self {
        Self { model: Some(model), ..self }
    }

    const fn login(self, issuer: &'static Issuer) -> Self {
        Self { login: Some(issuer), ..self }
    }

    const fn quirks(self, quirks: &'static [Quirk]) -> Self {
        Self { quirks, ..self }
    }
}

const fn hosted(name: &'static str, url: &'static str, keys: &'static [&'static str]) -> Known {
    Known { name, api: OpenaiChat, url, keys, host: None, model: None, login: None, quirks: &[] }
}

const fn local(name: &'static str, url: &'static str, host: &'static str) -> Known {
    Known { host: Some(host), ..hosted(name, url, &[]) }
}

#[rustfmt::skip]
pub const KNOWN: &[Known] = &[
    hosted("anthropic", "https://api.anthropic.com/v1", &["ANTHROPIC_API_KEY"])
        .api(Anthropic).model("claude-sonnet-5"),
    hosted("openai", "https://api.openai.com/v1", &["OPENAI_API_KEY"])
        .api(OpenaiResponses).model("gpt-5.4").quirks(&[CacheKey, CompletionTokens]),
    hosted("openrouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"])
        .model("anthropic/claude-sonnet-5").quirks(&[CacheMarks, NestedEffort]).login(&auth::OPENROUTER),
    hosted("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", &["GEMINI_API_KEY", "GOOGLE_API_KEY"])
        .model("gemini-3.5-flash").quirks(&[SignedCalls]),
    hosted("nous", "https://inference-api.nousresearch.com/v1", &["NOUS_API_KEY"])
        .model("Hermes-4-405B").login(&auth::NOUS),
    hosted("chatgpt", "https://chatgpt.com/backend-api/codex", &[])
        .api(OpenaiResponses).model("gpt-5.5").quirks(&[CacheKey, Codex]).login(&auth::CHATGPT),
    hosted("copilot", "https://api.githubcopilot.com", &[])
        .model("gpt-5-mini").login(&auth::COPILOT),
    hosted("deepseek", "https://api.deepseek.com/v1", &["DEEPSEEK_API_KEY"])
        .model("deepseek-v4-flash").quirks(&[WantsReasoning]),
    hosted("kimi", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY", "KIMI_API_KEY"])
        .model("kimi-k2.6").quirks(&[CacheKey, WantsReasoning]),
    hosted("glm", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "GLM_API_KEY"])
        .model("glm-5.2"),
    hosted("minimax", "https://api.minimax.io/anthropic/v1", &["MINIMAX_API_KEY"])
        .api(Anthropic).model("MiniMax-M3"),
    hosted("qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", &["DASHSCOPE_API_KEY"])
        .model("qwen3.7-plus").quirks(&[QuotaIsThrottle]),
    hosted("xai", "https://api.x.ai/v1", &["XAI_API_KEY"])
        .model("grok-4.3"),
    hosted("mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"])
        .model("mistral-medium-latest").quirks(&[ShortIds, NoStreamOptions, NoReasoningBack]),
    hosted("groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"])
        .model("openai/gpt-oss-120b").quirks(&[NoReasoningBack]),
    hosted("together", "https://api.together.xyz/v1", &["TOGETHER_API_KEY"])
        .model("openai/gpt-oss-120b"),
    hosted("fireworks", "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"])
        .model("accounts/fireworks/models/gpt-oss-120b"),
    hosted("cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"])
        .model("gpt-oss-120b").quirks(&[NoReasoningBack]),
    hosted("deepinfra", "https://api.deepinfra.com/v1/openai", &["DEEPINFRA_API_KEY"])
        .model("openai/gpt-oss-120b"),
    hosted("nvidia", "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"])
        .model("openai/gpt-oss-120b"),
    // This token is mostly set for downloads, so it does not choose a model by itself.
    hosted("huggingface", "https://router.huggingface.co/v1", &["HF_TOKEN"]),
    hosted("azure", "{AZURE_OPENAI_ENDPOINT}/openai/v1", &["AZURE_OPENAI_API_KEY"])
        .quirks(&[ApiKeyHeader, CompletionTokens]),
    hosted("bedrock", "https://bedrock-mantle.{AWS_REGION=us-east-1}.api.aws", &["AWS_BEARER_TOKEN_BEDROCK"])
        .quirks(&[Bedrock]),
    hosted("vertex", "https://aiplatform.googleapis.com/v1/projects/{GOOGLE_CLOUD_PROJECT}/locations/global", &[])
        .quirks(&[Vertex, SignedCalls]),
    local("ollama", "http://127.0.0.1:11434/v1", "OLLAMA_HOST").quirks(&[OllamaPs]),
    local("llamacpp", "http://127.0.0.1:8080/v1", "LLAMA_CPP_HOST").quirks(&[LlamaProps]),
    local("lmstudio", "http://127.0.0.1:1234/v1", "LMSTUDIO_HOST").quirks(&[StudioModels]),
    local("vllm", "http://127.0.0.1:8000/v1", "VLLM_HOST"),
];
