"""Compiles the Cython modules. Everything else about the package is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

# CID3_CHECKED=1 builds with bounds checks and AddressSanitizer; see ci/sanitize.
CHECKED = os.environ.get("CID3_CHECKED") == "1"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

# No fused multiply-adds that the source does not ask for, and scratch memory may change its type.
exact_flags = ["-ffp-contract=off", "-fno-strict-aliasing"]
if sys.platform == "win32":
    compile_flags, link_flags = ["/O2", "/fp:precise"], []
elif CHECKED:
    link_flags = ["-fsanitize=address"]
    compile_flags = ["-O1", "-g1", *exact_flags, "-fno-omit-frame-pointer", *link_flags]
else:
    compile_flags, link_flags = ["-O3", "-g0", *exact_flags], []

extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["cid3/_native"],
        depends=[header.as_posix() for header in Path("cid3/_native").glob("*.h")],
        define_macros=[("CID3_CHECKED", str(int(CHECKED))), *[("Py_LIMITED_API", "0x030B0000")] * STABLE_ABI],
        py_limited_api=STABLE_ABI,
        extra_compile_args=compile_flags,
        extra_link_args=link_flags,
    )
    for source in sorted(Path("cid3").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        nthreads=(os.cpu_count() or 1)
        if sys.platform == "linux"
        else 0,  # Elsewhere workers rerun this file.
        build_dir="build/checked" if CHECKED else "build/cython",
        compiler_directives={
            "language_level": 3,
            "autotestdict": False,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "freethreading_compatible": True,
        },
    ),
    options={
        "build_ext": {"parallel": os.cpu_count() or 1},
        "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
    },
)
