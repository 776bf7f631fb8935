"""The paper's first step: choosing k, and seeing that what was counted gets a cluster."""
