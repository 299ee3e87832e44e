"""The options of each built-in method. Their defaults are the published ones."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field


def not_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(not_boolean)]


class Options(BaseModel):
    """Validated values."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    @classmethod
    def marked(cls, *marks: str) -> list[str]:
        return [n for n, own in cls.model_fields.items() if any(m in own.metadata for m in marks)]


class BufferOptions(Options):
    per_class: Count = 1
    """Training examples stored for each class."""


class DerppOptions(BufferOptions):
    logit_weight: float = Field(0.5, ge=0)
    """α, the weight of the squared gap to the last task's logits on replayed examples."""
    replay_weight: float = Field(0.5, ge=0)
    """β, the weight of the cross-entropy on replayed examples."""


class ClserOptions(BufferOptions):
    logit_weight: float = Field(0.1, ge=0)
    """λ, the weight of the squared gap to the surer average's logits on replayed examples."""
    fast_probability: float = Field(0.9, ge=0, le=1)
    """The chance that a step updates the fast average."""
    slow_probability: float = Field(0.7, ge=0, le=1)
    """The chance that a step updates the slow average."""
    decay: float = Field(0.999, ge=0, le=1)
    """The most that an update keeps of an average."""
    evaluate: Literal["slow", "working"] = "working"
    """The model that is measured: the one that trains, or the slow average."""


class SamplingOptions(Options):
    sample_ratio: float = Field(0.2, ge=0)
    """γ, the samples to generate, as a share of the new task's examples."""
    top_k: int = Field(20, ge=1)
    """Each token is drawn from so many of the likeliest."""


class LamolOptions(SamplingOptions):
    lm_weight: float = Field(0.25, ge=0)
    """λ, the weight of the loss on generating the whole example."""


class DistillingOptions(LamolOptions):
    temperature: float = Field(2.0, gt=0)
    """τ, which softens both sides of the distillation."""


class PcllOptions(SamplingOptions):
    top_p: float = Field(0.95, gt=0, le=1)
    """Each token is drawn from the likeliest that make up this probability."""
    vae_weight: float = Field(1.0, ge=0)
    """The weight of the VAE's loss. 0 samples with no latent."""


class SeqStarOptions(Options):
    standardize: bool = False
    """Scale the heads' input by the first task's means and deviations."""
    cosine: bool = True
    """Cosine heads, and not linear ones."""


class KldaOptions(Options):
    sigma: float | None = Field(None, gt=0)
    """σ of the kernel exp(−σ d²). None takes its authors' value, or chooses one on task 1."""
    features: int = Field(5000, ge=1)
    """D, the number of random Fourier features."""


class KldaEnsembleOptions(KldaOptions):
    members: int = Field(5, ge=1)
    """Discriminants whose probabilities are averaged."""


class EwcOptions(Options):
    weight: float = Field(5000.0, ge=0)
    """λ, the weight of the penalty. Its papers tune it, and this is the default of FACIL."""
    decay: float = Field(1.0, ge=0, le=1)
    """γ, the share of the old Fisher information that each task keeps."""
    samples: Count | None = None
    """Examples of each task that its Fisher information is taken over. None takes all."""


class LwfOptions(Options):
    weight: float = Field(1.0, ge=0)
    """λ, the weight of the distillation."""
    temperature: float = Field(2.0, gt=0)
    """τ, which softens both sides of the distillation."""


class TaskLoraOptions(Options):
    rank: Count = 8
    """r, the rank of each task's adapter."""
    alpha: float = Field(32.0, gt=0)
    """α. An adapter's output is scaled by α / r."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """The share of an adapter's input that is dropped in training."""


class OloraOptions(TaskLoraOptions):
    weight: float = Field(0.5, ge=0)
    """λ, the weight of the penalty on the overlap of old and new adapters."""


class RoutedLoraOptions(TaskLoraOptions):
    shrinkage: float = Field(0.01, gt=0, le=1)
    """The share of the router's covariance that is replaced by a multiple of the identity."""


class RanpacOptions(Options):
    features: Count = 10_000
    """M, the width of the random projection."""
    ridge: float | None = Field(None, gt=0)
    """λ of the ridge regression. None chooses one after each task."""


class FecamOptions(Options):
    shrinkage: float = Field(1.0, gt=0)
    """γ, how many mean variances are added to the diagonal of each class's covariance."""


class AnchoredReplayOptions(Options):
    mean_pooled: bool = True
    """The feature is the mean of the text's states. False takes the feature that Base has."""
    depths: Count = 4
    """It is taken at so many evenly spaced blocks, of which the last is one."""
    features: int = Field(6144, ge=0)
    """The number of random Fourier features beside the linear ones."""
    sigma: float = Field(0.5, gt=0)
    """σ of their kernel exp(−σ d² / 2), where d² is the mean squared difference."""
    shrinkage: float = Field(0.05, gt=0, le=1)
    """The share of the head's covariance that is replaced by a multiple of the identity."""
    loss_shrinkage: float = Field(0.2, gt=0, le=1)
    """The same, for the whitening in the loss."""
    drift_weight: float = Field(10.0, ge=0)
    """λ, the weight of the features' squared drift, after the first task."""
    first_drift_weight: float = Field(1.0, ge=0)
    """The same, in the first task."""
    later_rate: float = Field(0.2, gt=0)
    """The learning rate after the first task, as a share of `lr`."""
    decay: bool = True
    """The rate falls to 0 within each task."""
    replayed: int = Field(4, ge=0)
    """Anchors added to each batch."""
    carry: bool = True
    """Move the old statistics with the features' drift."""
    trained_tasks: int | None = Field(None, ge=0)
    """The backbone freezes after so many. None trains on all."""
    trained_share: float = Field(0.25, gt=0, le=1)
    """The share of its blocks that train, from the top. At 1 the embeddings do too."""
    least_scale: float = Field(0.1, ge=0)
    """No feature is divided by less than this share of the median deviation."""
