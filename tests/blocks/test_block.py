import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from obverse.blocks.block import Block
from obverse.blocks.coded import Coded
from obverse.blocks.dense import Dense
from obverse.blocks.sparse import Sparse

ROWS = 23


def examples():
    """Each kind of block, beside its terms written out with plain NumPy."""
    random = np.random.default_rng(0)
    values, centre = random.normal(size=(ROWS, 19)), random.normal(size=19)
    values[random.random(values.shape) < 0.1] = np.nan
    x = np.nan_to_num(values - centre)
    singles = values.astype(np.float32)
    codes = random.integers(-1, [3, 1, 4], size=(ROWS, 3)).astype(np.int32)
    offsets = np.array([0, 3, 4, 8])
    column, level = np.repeat([0, 1, 2], [3, 1, 4]), np.array([0, 1, 2, 0, 0, 1, 2, 3])
    matrix = sparse.random_array((ROWS, 9), density=0.2, format="csr", random_state=0)
    parts = {
        "dense": (Dense(values, centre), x),
        "float32": (Dense(singles, centre), np.nan_to_num(singles - centre)),
        "squared": (Dense(values, centre, squared=True), np.hstack([x, x**2])),
        "coded": (Coded(codes, offsets), 1.0 * (codes[:, column] == level)),
        "steps": (Coded(codes, offsets, cumulative=True), 1.0 * (codes[:, column] >= level)),
        "sparse": (Sparse.from_scipy(matrix), matrix.toarray()),
        "empty": (Sparse.empty(ROWS, 2), np.zeros((ROWS, 2))),
        "no terms": (Sparse.empty(ROWS, 0), np.zeros((ROWS, 0))),
    }
    every_part, every_term = zip(*parts.values(), strict=True)
    blocks = {name: (Block((part,)), terms) for name, (part, terms) in parts.items()}
    return blocks | {"mixed": (Block(every_part), np.hstack(every_term))}


every_block = pytest.mark.parametrize(("block", "terms"), examples().values(), ids=examples())


@every_block
@pytest.mark.parametrize("outputs", [1, 3, 20])
def test_the_products_are_matrix_products(block, terms, outputs):
    random = np.random.default_rng(1)
    weights, bias = random.normal(size=(block.width, outputs)), random.normal(size=outputs)
    residuals = random.normal(size=(ROWS, outputs))
    assert_allclose(block.scores(weights, bias), terms @ weights + bias, atol=1e-12)
    assert_allclose(block.transposed(residuals), terms.T @ residuals, atol=1e-12)


@every_block
def test_every_form_holds_the_same_terms(block, terms):
    assert (block.rows, block.width) == terms.shape
    assert_array_equal(block.to_dense(), terms)
    assert_array_equal(block.to_sparse().to_dense(), terms)
    assert_array_equal(block.squares().to_dense(), terms**2)


@every_block
@pytest.mark.parametrize(
    "rows", [np.array([5, 0, 5]), np.arange(ROWS) % 2 == 0, slice(3, 20, 4), slice(0, 0)]
)
def test_taking_rows_is_indexing(block, terms, rows):
    assert_array_equal(block.take(rows).to_dense(), terms[rows])


@pytest.mark.parametrize(("dtype", "offset"), [(np.float64, 1.7e9), (np.float32, 2.0**23)])
def test_a_large_offset_loses_nothing(dtype, offset):
    x = np.arange(60.0).reshape(2, 30)
    block = Block((Dense((x + offset).astype(dtype), np.full(30, offset + 0.25)),))
    weights = np.full((30, 1), 0.1)
    assert_allclose(block.scores(weights, np.zeros(1)), (x - 0.25) @ weights, rtol=1e-14)


def test_dense_values_are_neither_copied_nor_locked():
    values = np.ones((2, 2))
    assert np.shares_memory(Dense(values, np.zeros(2)).values, values)
    assert values.flags.writeable


def test_wide_products_with_many_outputs_are_matrix_products():
    random = np.random.default_rng(0)
    values, weights = random.normal(size=(200, 60)), random.normal(size=(60, 12))
    block = Block((Dense(values, np.ones(60)),))
    scores = block.scores(weights, np.zeros(12))
    assert_allclose(scores, (values - 1) @ weights, atol=1e-11)
    assert_allclose(block.transposed(scores), (values - 1).T @ scores, atol=1e-9)
