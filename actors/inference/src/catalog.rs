//! The models on offer, each pinned to one revision and its checksums.

use std::path::PathBuf;

use perennial_config::Config;

pub const DEFAULT_MODEL: &str = "builtin/SmolLM2-1.7B-Instruct";
pub const EMBEDDING_MODEL: &str = "builtin/all-MiniLM-L6-v2";

/// A model as its makers publish it on Hugging Face.
#[derive(Clone, Copy, Debug)]
pub struct Source {
    pub publisher: &'static str,
    pub name: &'static str,
    pub revision: &'static str,
    pub kind: Kind,
    pub config: Artifact,
    pub tokenizer: Artifact,
    pub weights: Artifact,
    /// About how large it is once quantised.
    pub kept_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A chat model that bears four bits a weight.
    Chat,
    /// A chat model so small that it needs eight.
    TinyChat,
    Embedding,
}

/// One file of a model.
#[derive(Clone, Copy, Debug)]
pub struct Artifact {
    pub bytes: u64,
    pub sha256: &'static str,
}

pub(crate) const CONFIG: &str = "config.json";
pub(crate) const TOKENIZER: &str = "tokenizer.json";
pub(crate) const WEIGHTS: &str = "model.safetensors";

const fn file(bytes: u64, sha256: &'static str) -> Artifact {
    Artifact { bytes, sha256 }
}

const SMOLLM2_TOKENIZER: Artifact =
    file(2_104_556, "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c");

pub const SOURCES: &[Source] = &[
    Source {
        publisher: "HuggingFaceTB",
        name: "SmolLM2-1.7B-Instruct",
        revision: "31b70e2e869a7173562077fd711b654946d38674",
        kind: Kind::Chat,
        config: file(908, "994f50b16abb4ae00880baefe03c10260b5bd608d2bf586f7056ca05a534feea"),
        tokenizer: SMOLLM2_TOKENIZER,
        weights: file(3_422_777_952, "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8"),
        kept_bytes: 1_017_000_000,
    },
    Source {
        publisher: "HuggingFaceTB",
        name: "SmolLM2-360M-Instruct",
        revision: "a10cc1512eabd3dde888204e902eca88bddb4951",
        kind: Kind::TinyChat,
        config: file(846, "224f72354f10d617a359cc82ad15a3c96e866b9b2ffadb81997eeea9e88e22ee"),
        tokenizer: SMOLLM2_TOKENIZER,
        weights: file(723_674_912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"),
        kept_bytes: 388_000_000,
    },
    Source {
        publisher: "HuggingFaceTB",
        name: "SmolLM2-135M-Instruct",
        revision: "12fd25f77366fa6b3b4b768ec3050bf629380bac",
        kind: Kind::TinyChat,
        config: file(861, "8eb740e8bbe4cff95ea7b4588d17a2432deb16e8075bc5828ff7ba9be94d982a"),
        tokenizer: SMOLLM2_TOKENIZER,
        weights: file(269_060_552, "5af571cbf074e6d21a03528d2330792e532ca608f24ac70a143f6b369968ab8c"),
        kept_bytes: 147_000_000,
    },
    Source {
        publisher: "sentence-transformers",
        name: "all-MiniLM-L6-v2",
        revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
        kind: Kind::Embedding,
        config: file(612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        tokenizer: file(466_247, "be50c3628f2bf5bb5e3a7f17b1f74611b2561a3a27eeab05e5aa30f411572037"),
        weights: file(90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
        kept_bytes: 25_000_000,
    },
];

impl Source {
    /// Finds `builtin/NAME` or `NAME`, in any letter case. The error lists the choices.
    pub fn find(model: &str) -> Result<&'static Self, String> {
        let lower = model.trim().to_lowercase();
        match lower.strip_prefix("builtin/").unwrap_or(&lower) {
            "builtin" | "default" | "" => Self::find(DEFAULT_MODEL),
            name => SOURCES.iter().find(|source| source.name.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let chat = SOURCES.iter().filter(|source| source.kind != Kind::Embedding);
                let choices = chat.map(Self::model).collect::<Vec<_>>().join(", ");
                format!("there is no built-in model `{model}`; use one of {choices}")
            }),
        }
    }

    /// As `provider/model`.
    pub fn model(&self) -> String {
        format!("builtin/{}", self.name)
    }

    /// Where it is kept. The file is whole if it exists.
    pub fn path(&self, config: &Config) -> PathBuf {
        config.builtin.folder(&config.home).join(format!("{}.gguf", self.name))
    }

    pub(crate) fn artifacts(&self) -> [(&'static str, Artifact); 3] {
        [(CONFIG, self.config), (TOKENIZER, self.tokenizer), (WEIGHTS, self.weights)]
    }

    pub(crate) fn download_bytes(&self) -> u64 {
        self.artifacts().iter().map(|(_, artifact)| artifact.bytes).sum()
    }
}
