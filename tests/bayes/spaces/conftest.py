from tests.bayes.tables.conftest import put  # noqa: F401
