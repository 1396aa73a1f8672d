import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.sparse import csr_array

from matinee.kernels.products import add_dense, add_sparse, gram_times, top_products
from matinee.kernels.top import Top, select

VALUES = st.sampled_from([0.0, 0.0, 0.0, -1.0, 0.5, 1.0, 2.0])  # Sums are exact, and often tie or cancel.


def rows_of(table):
    matrix = csr_array(table)
    return matrix.indptr.astype(np.int64), matrix.indices, matrix.data


@st.composite
def products(draw):
    size = draw(st.integers(1, 25))
    profiles = draw(arrays(np.float32, (draw(st.integers(1, 5)), size), elements=VALUES))
    weights = draw(arrays(np.float32, (draw(st.integers(1, size)), size), elements=VALUES, fill=st.just(0)))
    return profiles, weights, profiles[:, : len(weights)] @ weights


@given(products())
def test_both_products_add_to_the_table(drawn):
    profiles, weights, expected = drawn
    links, sparse, dense = csr_array(weights), np.ones_like(profiles), np.ones_like(profiles)
    add_sparse(sparse, *rows_of(profiles), links.indptr, links.indices, links.data)
    add_dense(dense, *rows_of(profiles), weights)
    np.testing.assert_array_equal(sparse, 1 + expected)
    np.testing.assert_array_equal(dense, 1 + expected)


@given(products(), st.integers(1, 30), st.sampled_from([1, 50]), st.data())
def test_the_top_equals_selecting_from_the_whole_table(drawn, n, spacing, data):
    def spaced(table):
        return np.kron(table, np.eye(1, spacing, dtype=table.dtype))

    profiles, weights, table = drawn
    allowed = np.repeat(~data.draw(arrays(bool, table.shape[1])), spacing)
    skip = rows_of(spaced(data.draw(arrays(bool, table.shape))))[:2]
    head = data.draw(st.integers(0, len(weights)))
    dense, links = spaced(weights[:head, :head]), csr_array(spaced(weights))
    table = spaced(table)
    table[:, : head * spacing] += profiles[:, :head] @ dense
    found, expected = Top.blank(len(table), n), Top.blank(len(table), n)
    top_products(*rows_of(profiles), dense, links.indptr, links.indices, links.data, allowed, *skip, *found)
    select(table, allowed, *skip, *expected)
    np.testing.assert_array_equal(found, expected)


@given(arrays(np.float32, (6, 5), elements=VALUES), arrays(np.float32, (5, 32), elements=VALUES))
def test_gram_times_is_the_two_products(rows, table):
    np.testing.assert_array_equal(gram_times(*rows_of(rows), table), rows.T @ rows @ table)
