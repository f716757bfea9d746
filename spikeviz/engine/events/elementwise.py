"""Turn a `jax.numpy` function of one neuron's values into a vectorised loop, as LLVM code.

Each primitive in the function's jaxpr becomes an instruction on a vector of neurons. Nothing is
fused or reordered, so the backward pass finds the very spikes that the forward pass did.
"""

import math
import struct
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

LANES = 8
_TYPES = {"f": "float", "i": "i32", "b": "i1"}
_SAME = ("stop_gradient", "broadcast_in_dim", "copy", "copy_p")
_CALLS = ("jit", "pjit", "closed_call", "custom_jvp_call", "custom_vjp_call", "checkpoint", "remat", "remat2")
_COMPARISONS = {"gt": "ogt", "ge": "oge", "lt": "olt", "le": "ole", "eq": "oeq", "ne": "une"}
_INSTRUCTIONS = {
    "f": {"add": "fadd", "add_any": "fadd", "sub": "fsub", "mul": "fmul", "div": "fdiv", "neg": "fneg"}
    | {name: f"fcmp {code}" for name, code in _COMPARISONS.items()},
    "i": {"add": "add", "sub": "sub", "mul": "mul", "shift_left": "shl", "eq": "icmp eq", "ne": "icmp ne"}
    | {name: f"icmp s{name}" for name in ("gt", "ge", "lt", "le")},
    "b": {"and": "and", "or": "or", "xor": "xor", "eq": "icmp eq", "ne": "icmp ne"},
}
_FUNCTIONS = {"abs": "fabs", "max": "maximum", "min": "minimum"} | {
    name: name for name in ("sqrt", "floor", "ceil", "log", "pow", "sin", "cos")
}
_CONVERSIONS = {"bf": "uitofp", "bi": "zext", "if": "sitofp", "fi": "fptosi"}
_LN2_HIGH = 0.693359375  # few enough bits that its whole multiples are exact


class Unsupported(Exception):
    """The function does something that has no loop here."""


class Operand(NamedTuple):
    """Where a value lives: in which buffer, and how many floats on for each time step and each sample."""

    buffer: int
    per_step: int
    per_sample: int
    offset: int = 0


def _exp(x: jax.Array) -> jax.Array:
    """2^n e^r, with a series for e^r. LLVM's own would call the C library for each neuron."""
    n = jnp.floor(jnp.where(x > -87, jnp.where(x < 88, x, 88), -87) / math.log(2) + 0.5)
    r, series = x - n * _LN2_HIGH - n * (math.log(2) - _LN2_HIGH), jnp.full_like(x, 1 / math.factorial(7))
    for power in range(6, -1, -1):
        series = series * r + 1 / math.factorial(power)
    scale = lax.bitcast_convert_type((n.astype(jnp.int32) + 127) << 23, jnp.float32)
    return jnp.where(x < -87, 0, series * scale)


def _integer_pow(x: jax.Array, y: int) -> Any:
    return 1 / _integer_pow(x, -y) if y < 0 else math.prod([x] * (y - 1), start=x) if y else jnp.ones_like(x)


def _expm1(x: jax.Array) -> jax.Array:
    return jnp.where(abs(x) < 0.02, x + x * x * (1 / 2 + x / 6), jnp.exp(x) - 1)


_REWRITES: dict[str, Callable[..., Any]] = {
    "exp": _exp,
    "expm1": _expm1,
    "log1p": lambda x: jnp.where(abs(x) < 0.01, x - x * x * (1 / 2 - x / 3), jnp.log(1 + x)),
    "logistic": lambda x: 1 / (1 + jnp.exp(-x)),
    "tanh": lambda x: jnp.sign(x) / (1 + 2 / jnp.expm1(2 * abs(x))),
    "rsqrt": lambda x: 1 / jnp.sqrt(x),
    "square": lambda x: x * x,
    "integer_pow": _integer_pow,
    "one_minus_square": lambda x: (1 - x) * (1 + x),
    "sign": lambda x: jnp.where(x > 0, 1, jnp.where(x < 0, -1, x)),
    "clamp": lambda low, x, high: jnp.minimum(jnp.maximum(x, low), high),
    "not": lambda x: x ^ True,
}


def write(
    function: Callable[..., Any], reads: list[Operand], writes: list[Operand], shape: tuple[int, int], width: int
) -> str:
    """The code of `step(buffers, t)`, which stores `function(*reads)` in `writes`.

    `function` sees arrays of `shape`, as (sample, neuron). The loop runs on to `width` neurons.

    Raises:
        Unsupported: If `function` mixes neurons or samples, or uses a primitive that is not listed here.
    """
    code = _Code()
    starts, places = [], {}
    for i, operand in enumerate(dict.fromkeys([*reads, *writes])):
        starts += [
            f"%slot{i} = getelementptr ptr, ptr %buffers, i64 {operand.buffer}",
            f"%buffer{i} = load ptr, ptr %slot{i}",
            f"%first{i} = getelementptr float, ptr %buffer{i}, i64 {operand.offset}",
            f"%step{i} = getelementptr [{operand.per_step} x float], ptr %first{i}, i64 %t",
            f"%row{i} = getelementptr [{operand.per_sample} x float], ptr %step{i}, i64 %sample",
        ]
        places[operand] = code.add(f"getelementptr float, ptr %row{i}, i64 %neuron")
    values = [code.add(f"load {_vector('f')}, ptr {places[operand]}, align 4") for operand in reads]
    traced = jax.make_jaxpr(function)(*[jax.ShapeDtypeStruct(shape, jnp.float32)] * len(reads))
    for value, operand in zip(code.run(traced, values), writes, strict=True):
        code.lines.append(f"store {_vector('f')} {value}, ptr {places[operand]}, align 4")
    lines = [
        *sorted(code.declarations),
        "define void @step(ptr %buffers, i64 %t) {",
        "entry: br label %row",
        "row: %sample = phi i64 [0, %entry], [%next.sample, %row.end]",
        *starts,
        "br label %vector",
        "vector: %neuron = phi i64 [0, %row], [%next.neuron, %vector]",
        *code.lines,
        f"%next.neuron = add i64 %neuron, {LANES}",
        f"%more.neurons = icmp slt i64 %next.neuron, {width}",
        "br i1 %more.neurons, label %vector, label %row.end",
        "row.end: %next.sample = add i64 %sample, 1",
        f"%more.samples = icmp slt i64 %next.sample, {shape[0]}",
        "br i1 %more.samples, label %row, label %exit",
        "exit: ret void }",
    ]
    return "\n".join(lines)


class _Code:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.declarations: set[str] = set()

    def add(self, instruction: str) -> str:
        self.lines.append(f"%v{len(self.lines)} = {instruction}")
        return f"%v{len(self.lines) - 1}"

    def run(self, traced: Any, inputs: list[str]) -> list[str]:
        jaxpr, constants = getattr(traced, "jaxpr", traced), getattr(traced, "consts", ())
        names = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*map(_constant, constants), *inputs], strict=True))

        def read(atom: Any) -> str:
            return _constant(atom.val, _kind(atom.aval)) if isinstance(atom, Literal) else names[atom]

        for equation in jaxpr.eqns:
            names.update(zip(equation.outvars, self._apply(equation, list(map(read, equation.invars))), strict=True))
        return list(map(read, jaxpr.outvars))

    def _apply(self, equation: Any, values: list[str]) -> list[str]:
        name, params, avals = equation.primitive.name, equation.params, [atom.aval for atom in equation.invars]
        if name in _CALLS:
            return self.run(params.get("jaxpr") or params["call_jaxpr"], values)
        kinds, result = list(map(_kind, avals)), _kind(equation.outvars[0].aval)
        kind, typed = kinds[-1] if kinds else "", [f"{_vector(k)} {v}" for k, v in zip(kinds, values, strict=True)]
        if name in _REWRITES and kind == result == ("b" if name == "not" else "f"):
            extra, scalar = [params["y"]] if name == "integer_pow" else [], {"f": jnp.float32, "b": bool}[kind]
            scalars = [jax.ShapeDtypeStruct((), scalar)] * len(values)
            return self.run(jax.make_jaxpr(lambda *x: _REWRITES[name](*x, *extra))(*scalars), values)
        if name in _SAME or (name == "convert_element_type" and kind == result):
            return values
        if name in _INSTRUCTIONS.get(kind, ()):
            return [self.add(f"{_INSTRUCTIONS[kind][name]} {', '.join([typed[0], *values[1:]])}")]
        if name in _FUNCTIONS and set(kinds) == {"f"}:
            function = f"{_vector('f')} @llvm.{_FUNCTIONS[name]}.v{LANES}f32"
            self.declarations.add(f"declare {function}({', '.join([_vector('f')] * len(values))})")
            return [self.add(f"call {function}({', '.join(typed)})")]
        if name == "select_n" and kinds[0] == "b" and len(values) == 3:
            return [self.add(f"select {typed[0]}, {typed[2]}, {typed[1]}")]
        if name == "convert_element_type" and result == "b":
            return [self.add(f"{_INSTRUCTIONS[kind]['ne']} {typed[0]}, zeroinitializer")]
        if name in ("convert_element_type", "bitcast_convert_type"):
            how = "bitcast" if name == "bitcast_convert_type" else _CONVERSIONS[kind + result]
            return [self.add(f"{how} {typed[0]} to {_vector(result)}")]
        raise Unsupported(f"it uses {name}")


def _kind(aval: Any) -> str:
    if aval.dtype not in (np.float32, np.int32, bool) and not (aval.weak_type and aval.dtype.kind in "fi"):
        raise Unsupported(f"it computes in {aval.dtype}")
    return aval.dtype.kind


def _vector(kind: str) -> str:
    return f"<{LANES} x {_TYPES[kind]}>"


def _constant(value: Any, kind: str | None = None) -> str:
    if isinstance(value, jax.core.Tracer) or np.ndim(value):
        raise Unsupported("it uses an array that is not among its arguments")
    kind = kind or _kind(jax.typeof(value))
    text = f"0x{struct.pack('>d', np.float32(value)).hex().upper()}" if kind == "f" else int(value)
    return f"<{', '.join([f'{_TYPES[kind]} {text}'] * LANES)}>"
