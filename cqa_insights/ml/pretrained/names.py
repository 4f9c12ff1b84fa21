"""Name the default text encoders, and the Hub revisions that the starters were trained on."""

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

REVISIONS = {
    ENGLISH: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    MULTILINGUAL: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
}


def get_default_encoder(language_code: str) -> str:
    return ENGLISH if language_code.lower().partition("-")[0] == "en" else MULTILINGUAL


def get_embedding_space(encoder: str) -> str:
    """Return the storage key of `encoder`'s embeddings. Increment its suffix with their layout."""
    return f"{encoder} 2"
