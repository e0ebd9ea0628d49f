"""Compiles the Cython modules. Everything else about the package is in pyproject.toml."""

import hashlib
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import Cython
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

# CID3_CHECKED=1 builds with bounds checks and AddressSanitizer; see ci/sanitize.
CHECKED = os.environ.get("CID3_CHECKED") == "1"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Most loops of these modules take a few turns, and readying them for vectors costs more than it saves.
SHORT_LOOPS = ["cid3._split", "cid3._prune", "cid3._growth.counting", "cid3._growth.grower"]
CHEAP_VECTORS = "-fvect-cost-model=very-cheap"

# No fused multiply-adds that the source does not ask for. The other two flags change no result.
exact_flags = ["-ffp-contract=off", "-fno-math-errno", "-fno-trapping-math"]
if sys.platform == "win32":
    compile_flags, link_flags = ["/O2", "/fp:precise"], []
elif CHECKED:
    link_flags = ["-fsanitize=address"]
    compile_flags = ["-O1", "-g1", *exact_flags, "-fno-omit-frame-pointer", *link_flags]
else:
    compile_flags, link_flags = ["-O3", "-g0", *exact_flags], []

# Cython writes this module, with the support code for memoryviews that every other would otherwise repeat.
# It also enters sys.modules under its bare name, so that name must be nobody else's.
SHARED = Path("cid3/_native/_cid3_cython.c")


def module_name(source):
    return ".".join(source.with_suffix("").parts)


extensions = [
    Extension(
        module_name(source),
        [source.as_posix()],
        include_dirs=["cid3/_native"],
        depends=[header.as_posix() for header in Path("cid3/_native").glob("*.h")],
        define_macros=[("CID3_CHECKED", str(int(CHECKED))), *[("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI],
        py_limited_api=STABLE_ABI,
        extra_compile_args=compile_flags,
        extra_link_args=link_flags,
    )
    for source in [SHARED, *sorted(Path("cid3").rglob("*.pyx"))]
]


def recipe():
    """A hash of all that decides what the compiled modules hold."""
    files = [path for path in Path("cid3").rglob("*") if path.suffix in (".pyx", ".pxd", ".pxi", ".h")]
    variables = ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "ARCHFLAGS", "MACOSX_DEPLOYMENT_TARGET")
    parts = [CHECKED, Cython.__version__, sys.version, sysconfig.get_platform(), *map(os.getenv, variables)]
    parts += [(path, path.read_bytes()) for path in (Path("setup.py"), *sorted(files))]
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


# Each `pip install` has new folders and a new copy of Cython, so by their dates all files would be built again.
KEPT = Path("build/kept") / recipe()
IS_KEPT = all((KEPT / extension.name).exists() for extension in extensions)


class BuildOnce(build_ext):
    command_name = "build_ext"  # under which the options are looked up, `parallel` among them

    def takes(self, flag):
        """Whether the compiler knows one of GCC's flags."""
        if self.compiler.compiler_type != "unix":
            return False
        asked = [self.compiler.compiler_so[0], flag, "-Werror", "-E", "-x", "c", os.devnull]
        return subprocess.run(asked, capture_output=True).returncode == 0

    def build_extensions(self):
        built = {KEPT / module.name: Path(self.get_ext_fullpath(module.name)) for module in self.extensions}
        if IS_KEPT:
            for kept, path in built.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(kept, path)
            return
        for module in self.extensions:
            if module.name in SHORT_LOOPS and self.takes(CHEAP_VECTORS):
                module.extra_compile_args = [*module.extra_compile_args, CHEAP_VECTORS]
        super().build_extensions()
        shutil.rmtree(KEPT.parent, ignore_errors=True)
        (KEPT.parent / "partial").mkdir(parents=True)
        for kept, path in built.items():
            shutil.copy(path, KEPT.parent / "partial" / kept.name)
        (KEPT.parent / "partial").rename(KEPT)


if not IS_KEPT:
    extensions = cythonize(
        extensions,
        # On other systems, each worker process would run this file again.
        nthreads=(os.cpu_count() or 1) if sys.platform == "linux" else 0,
        build_dir="build/checked" if CHECKED else "build/cython",
        shared_utility_qualified_name=module_name(SHARED),
        compiler_directives={
            "language_level": 3,
            "autotestdict": False,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    )

setup(
    ext_modules=extensions,
    cmdclass={"build_ext": BuildOnce},
    options={
        "build_ext": {"parallel": os.cpu_count() or 1},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
