"""KLDA and KLDA-E (Momeni et al. 2025, "Continual Learning Using a Kernel-Based Method")."""

from pydantic import Field
from torch import Tensor, nn

from jlt_nb.config.catalogue import KLDA_SIGMA
from jlt_nb.config.declarations import Count
from jlt_nb.methods.kernel_discriminant import Ensemble, KernelDiscriminant
from jlt_nb.methods.ncm import OnFrozenFeatures

# The candidates for σ, as multiples of 1 / (mean squared distance). A tie takes the first.
SIGMA_SCALES = (0.25, 1.0, 0.0625, 4.0)


class KLDA(OnFrozenFeatures):
    """A kernel discriminant on the frozen backbone's features.

    Keeps each class's mean and one scatter matrix. Where the source paper gives no σ for the
    backbone, it is chosen on held-out training rows of task 1.
    """

    class Options(OnFrozenFeatures.Options):
        sigma: float | None = Field(None, gt=0)
        """σ of the kernel exp(−σ d²). None takes its authors' value, or chooses one on task 1."""
        features: Count = 5000
        """D, the number of random Fourier features."""

    @property
    def member_count(self) -> int:
        return 1

    def new_head(self, width: int, classes: int) -> nn.Module:
        self.members = [self._member(number) for number in range(self.member_count)]
        return Ensemble(self.members)

    def add(self, head: Ensemble, features: Tensor, labels: Tensor) -> None:
        features = features.cpu()  # where σ is chosen
        labels = labels.cpu()
        if self.task_number == 1:
            sigma = self.options.sigma or KLDA_SIGMA.get(self.pretrained.about["id"])
            self.notes["sigma"] = sigma or self._choose_sigma(features, labels)
            for member in self.members:
                member.sigma.fill_(self.notes["sigma"])
        for member in self.members:
            member.add(features, labels)

    def _member(self, number: int) -> KernelDiscriminant:
        classes = len(self.pretrained.stream.classes)
        seed = self.settings.seed + number
        return KernelDiscriminant(self.pretrained.width, classes, self.options.features, seed)

    def _choose_sigma(self, features: Tensor, labels: Tensor) -> float:
        mean_squared_distance = 2 * float(features.var(dim=0, correction=0).sum()) or 1.0
        is_held_out = self.held_out(labels, parts=4)

        def hits(sigma: float) -> int:
            trial = self._member(0)
            trial.sigma.fill_(sigma)
            trial.add(features[~is_held_out], labels[~is_held_out])
            predicted = trial(features[is_held_out]).argmax(dim=-1)
            return int((predicted == labels[is_held_out]).sum())

        return max((scale / mean_squared_distance for scale in SIGMA_SCALES), key=hits)


class KLDAEnsemble(KLDA):
    """KLDA-E: the mean softmax of several discriminants, each with its own random features."""

    class Options(KLDA.Options):
        members: Count = 5
        """The number of discriminants."""

    @property
    def member_count(self) -> int:
        return self.options.members
