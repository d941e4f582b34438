//! A quantised matrix, multiplied by the fastest means that this processor has.

use anyhow::{Context, Result, ensure};
use candle_core::{
    Device, Module, Tensor,
    quantized::{QMatMul, ggml_file::qtensor_from_ggml},
};

#[cfg(target_arch = "x86_64")]
use super::{tiles::Tiles, x86::Kernel};
use crate::gguf::Rows;

pub enum Matrix {
    /// Candle batches these formats on Arm, but on x86 takes one row and one token at a time.
    #[cfg(target_arch = "x86_64")]
    Tiled(Tiles),
    Candle {
        weights: QMatMul,
        columns: usize,
    },
}

impl Matrix {
    /// The rows of all the parts, so that one pass over an input serves them all.
    pub fn stack(parts: impl IntoIterator<Item = Result<Rows>>) -> Result<Self> {
        let mut parts = parts.into_iter();
        let mut all = parts.next().context("a matrix has no rows")??;
        ensure!(all.dims.len() == 2, "a tensor is not a matrix");
        for part in parts {
            let part = part?;
            ensure!((part.format, part.dims.get(1)) == (all.format, all.dims.get(1)), "its matrices differ");
            all.dims[0] += part.dims[0];
            all.bytes.extend(part.bytes);
        }
        #[cfg(target_arch = "x86_64")]
        if let Some(tiles) = Kernel::available().next().and_then(|kernel| Tiles::new(&all, kernel)) {
            return Ok(Self::Tiled(tiles));
        }
        Self::portable(all)
    }

    fn portable(rows: Rows) -> Result<Self> {
        let columns = rows.dims[1];
        let weights = qtensor_from_ggml(rows.format, &rows.bytes, rows.dims, &Device::Cpu)?;
        Ok(Self::Candle { weights: QMatMul::from_qtensor(weights)?, columns })
    }

    /// One row out for each row in.
    pub fn times(&self, input: &[f32]) -> Result<Vec<f32>> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Tiled(tiles) => Ok(tiles.times(input)),
            Self::Candle { weights, columns } => {
                let input = Tensor::from_slice(input, (input.len() / columns, *columns), &Device::Cpu)?;
                Ok(weights.forward(&input)?.flatten_all()?.to_vec1()?)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use candle_core::quantized::{GgmlDType, QTensor};

    use super::*;

    #[test]
    fn every_kernel_of_this_processor_matches_plain_arithmetic() -> Result<()> {
        let mut random = fastrand::Rng::with_seed(1);
        let mut noise = |rows: usize| {
            let values = (0..rows * 96).map(|_| random.f32() * 2.0 - 1.0).collect();
            Tensor::from_vec(values, (rows, 96), &Device::Cpu)
        };
        // Eleven tokens are one full group and a remainder; the last is all zeros.
        let input = Tensor::cat(&[noise(10)?, noise(1)?.zeros_like()?], 0)?;
        for format in [GgmlDType::Q4_0, GgmlDType::Q8_0] {
            let weights = QTensor::quantize(&noise(48)?, format)?;
            let exact =
                input.matmul(&weights.dequantize(&Device::Cpu)?.t()?)?.flatten_all()?.to_vec1::<f32>()?;
            let bytes = weights.data()?;
            let rows = || Rows { format, dims: vec![48, 96], bytes: bytes.to_vec() };

            let matrices = [Matrix::portable(rows())?].into_iter();
            #[cfg(target_arch = "x86_64")]
            let matrices = matrices
                .chain(Kernel::available().map(|kernel| Matrix::Tiled(Tiles::new(&rows(), kernel).unwrap())));
            for matrix in matrices {
                let product = matrix.times(&input.flatten_all()?.to_vec1()?)?;
                assert_eq!(product.len(), exact.len());
                for (got, exact) in product.iter().zip(&exact) {
                    assert!((got - exact).abs() < 0.06, "{format:?}: {got} is not {exact}");
                }
            }
        }
        Ok(())
    }
}
