"""The tokenizers of libweft and of llama.cpp's libllama, called in this process."""

import ctypes as c
import subprocess
import tempfile
import time
from pathlib import Path

BUILD = Path(__file__).resolve().parents[1] / "build"
ADD_SPECIAL, PARSE_SPECIAL = 1, 2
TOKENS = c.POINTER(c.c_int32)

# llama.cpp's options change their layout between releases, so a compiler fills them in.
LLAMA_OPENER = """
#include "llama.h"
static void ignore(enum ggml_log_level level, const char *text, void *user) {}
struct llama_model *open_vocabulary(const char *path) {
    llama_log_set(ignore, 0);
    struct llama_model_params params = llama_model_default_params();
    params.vocab_only = true;
    return llama_model_load_from_file(path, params);
}
"""


class Error(c.Structure):
    _fields_ = [("status", c.c_int), ("message", c.c_char * 1020)]


class ModelOptions(c.Structure):
    _fields_ = [
        ("size", c.c_size_t),
        ("isa", c.c_char_p),
        ("n_threads", c.c_size_t),
        ("progress", c.c_void_p),
        ("progress_user", c.c_void_p),
        ("no_repack", c.c_bool),
        ("tokenizer_only", c.c_bool),
    ]


class Weft:
    """`seconds` is the time that the last call spent in the library."""

    def __init__(self, path: Path) -> None:
        self.library = c.CDLL(str(BUILD / "libweft.so"))
        self.model, self.seconds = c.c_void_p(), 0.0
        options = ModelOptions(size=c.sizeof(ModelOptions), tokenizer_only=True)
        self.call("weft_model_open", c.byref(self.model), bytes(path), c.byref(options))

    def __del__(self) -> None:
        self.library.weft_model_free(self.model)

    def call(self, name: str, *args: object) -> None:
        function, error = getattr(self.library, name), Error()
        start = time.perf_counter()
        status = function(*args, c.byref(error))
        self.seconds = time.perf_counter() - start
        if status != 0:
            raise RuntimeError(error.message.decode(errors="replace"))

    def encode(self, text: bytes, flags: int) -> list[int]:
        tokens, n = TOKENS(), c.c_size_t()
        self.call(
            "weft_tokenize", self.model, text, c.c_size_t(len(text)), flags, c.byref(tokens), c.byref(n)
        )
        ids = tokens[: n.value]
        self.library.weft_free(tokens)
        return ids

    def decode(self, ids: list[int], flags: int) -> bytes:
        tokens, text, n = (c.c_int32 * len(ids))(*ids), c.c_void_p(), c.c_size_t()
        self.call(
            "weft_detokenize", self.model, tokens, c.c_size_t(len(ids)), flags, c.byref(text), c.byref(n)
        )
        decoded = c.string_at(text, n.value)
        self.library.weft_free(text)
        return decoded


def load_llama(library: Path) -> c.CDLL:
    """`library` is a libllama.so somewhere under llama.cpp's source folder, which has its headers."""
    library = library.resolve()
    source = next(folder for folder in library.parents if (folder / "include" / "llama.h").exists())
    with tempfile.TemporaryDirectory() as folder:
        opener = Path(folder) / "opener.so"
        flags = [f"-I{source}/include", f"-I{source}/ggml/include", f"-Wl,-rpath,{library.parent}"]
        command = ["cc", "-shared", "-fPIC", *flags, "-xc", "-", "-xnone", str(library), "-o", str(opener)]
        subprocess.run(command, input=LLAMA_OPENER, text=True, check=True)
        loaded = c.CDLL(str(opener))
    loaded.open_vocabulary.restype = loaded.llama_model_get_vocab.restype = c.c_void_p
    return loaded


class Llama:
    """The same interface, over what load_llama gives."""

    def __init__(self, library: c.CDLL, path: Path) -> None:
        self.library, self.seconds = library, 0.0
        self.model = c.c_void_p(library.open_vocabulary(bytes(path)))
        if not self.model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        self.vocab = c.c_void_p(library.llama_model_get_vocab(self.model))

    def __del__(self) -> None:
        self.library.llama_model_free(self.model)

    def encode(self, text: bytes, flags: int) -> list[int]:
        tokens = (c.c_int32 * (4 * len(text) + 16))()
        switches = [c.c_bool(bool(flags & flag)) for flag in (ADD_SPECIAL, PARSE_SPECIAL)]
        start = time.perf_counter()
        n = self.library.llama_tokenize(self.vocab, text, len(text), tokens, len(tokens), *switches)
        self.seconds = time.perf_counter() - start
        if n < 0:
            raise RuntimeError("llama.cpp made more tokens than there is room for")
        return tokens[:n]
