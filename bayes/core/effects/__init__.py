"""Effects: parameters that depend on conditions and vary by participant, from formulas in lme4's syntax."""
