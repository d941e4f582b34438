//! Reading the one file that is kept of a model.

use std::{fs::File, io::BufReader, os::unix::fs::FileExt, path::Path};

use anyhow::{Context, Error, Result, ensure};
use candle_core::{
    Device, Tensor,
    quantized::{GgmlDType, ggml_file::qtensor_from_ggml, gguf_file},
};
use serde::de::DeserializeOwned;
use tokenizers::Tokenizer;

/// The keys under which the publisher's own files are kept, unchanged.
pub const CONFIG_KEY: &str = "perennial.huggingface.config";
pub const TOKENIZER_KEY: &str = "tokenizer.huggingface.json";

pub struct Gguf {
    file: File,
    content: gguf_file::Content,
}

/// Rows of a tensor, as they are stored.
pub struct Rows {
    pub format: GgmlDType,
    pub dims: Vec<usize>,
    pub bytes: Vec<u8>,
}

impl Gguf {
    pub fn open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let content = gguf_file::Content::read(&mut BufReader::new(&file))?;
        Ok(Self { file, content })
    }

    pub fn config<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(serde_json::from_str(self.text(CONFIG_KEY)?)?)
    }

    /// In what it encodes, the name of a special token is plain text.
    pub fn tokenizer(&self) -> Result<Tokenizer> {
        let mut tokenizer = Tokenizer::from_bytes(self.text(TOKENIZER_KEY)?).map_err(Error::from_boxed)?;
        tokenizer.set_encode_special_tokens(true);
        Ok(tokenizer)
    }

    /// Keeps only what is needed to read tensors.
    pub fn without_metadata(mut self) -> Self {
        self.content.metadata.clear();
        self
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.content.tensor_infos.keys().map(String::as_str)
    }

    pub fn tensor(&self, name: &str) -> Result<Rows> {
        let info = self.info(name)?;
        self.read(info, 0, info.shape.dims().to_vec())
    }

    pub fn row(&self, name: &str, row: usize) -> Result<Rows> {
        let info = self.info(name)?;
        let (rows, columns) = info.shape.dims2()?;
        ensure!(row < rows, "`{name}` has no row {row}");
        self.read(info, row * columns, vec![columns])
    }

    fn read(&self, info: &gguf_file::TensorInfo, skip: usize, dims: Vec<usize>) -> Result<Rows> {
        let format = info.ggml_dtype;
        let size = |weights: usize| weights / format.block_size() * format.type_size();
        let mut bytes = vec![0; size(dims.iter().product())];
        self.file
            .read_exact_at(&mut bytes, self.content.tensor_data_offset + info.offset + size(skip) as u64)?;
        Ok(Rows { format, dims, bytes })
    }

    fn info(&self, name: &str) -> Result<&gguf_file::TensorInfo> {
        self.content.tensor_infos.get(name).with_context(|| format!("it lacks the tensor `{name}`"))
    }

    fn text(&self, key: &str) -> Result<&String> {
        Ok(self.content.metadata.get(key).with_context(|| format!("it lacks `{key}`"))?.to_string()?)
    }
}

impl Rows {
    pub fn dequantise(self) -> Result<Tensor> {
        Ok(qtensor_from_ggml(self.format, &self.bytes, self.dims, &Device::Cpu)?.dequantize(&Device::Cpu)?)
    }
}
