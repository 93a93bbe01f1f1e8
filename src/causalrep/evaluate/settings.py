"""Settings of evaluation."""

from causalrep.core.config import Settings


class EvaluateSettings(Settings):
    """`oracle` adds rows whose candidate was chosen on the test domains, labelled as such."""

    oracle: bool = False
