"""Detection of the columns of a transaction table that give the amount spent.

Arithmetic relations between the values take precedence, and column names break ties.
"""

from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np
import pandas as pd

from robustkm.data import keywords
from robustkm.data.keywords import ParsedColumnName
from robustkm.data.statistics import to_float_array
from robustkm.data.table import Table
from robustkm.formats import Format
from robustkm.io.number_affixes import CURRENCY_SIGNS
from robustkm.utils.arrays import FloatArray, IntArray

_MAX_CANDIDATE_COLUMNS = 14  # Every triple of these columns is tested.


class SpendFormula(NamedTuple):
    """The columns whose product is the amount spent on a line or an order."""

    columns: tuple[str, ...]  # one column, two to multiply, or none if the rows are not purchases
    once_per_order: bool = False  # an order total, counted once however many lines repeat it

    def __str__(self) -> str:
        return " × ".join(self.columns) + (", once an order" if self.once_per_order else "")


def is_money_column(table: Table, name: str) -> bool:
    """Return whether the name or format denotes money: "Order total", not "Total cholesterol"."""
    parsed_name, column_format = ParsedColumnName.from_text(name), table.formats.get(name, Format())
    is_sale_total = parsed_name.has_any(keywords.TOTAL) and set(parsed_name.words) <= keywords.SALE_TERMS
    has_currency_sign = not set(CURRENCY_SIGNS).isdisjoint(column_format.prefix + column_format.suffix + name)
    return (
        parsed_name.has_any(keywords.MONEY)
        or is_sale_total
        or has_currency_sign
        or parsed_name.joined in keywords.NET_OR_GROSS
    )


def is_constant_per_order(values: FloatArray, order_indices: IntArray) -> bool:
    """Return whether there are multi-line orders and nearly all have a single value."""
    multi_line_mask = np.bincount(order_indices)[order_indices] > 1
    by_order = pd.Series(values[multi_line_mask]).groupby(order_indices[multi_line_mask])
    ranges = (by_order.max() - by_order.min()).dropna()
    return bool(len(ranges) and (ranges == 0).mean() >= 0.98)


def find_spend_formulas(table: Table, names: list[str], order_indices: IntArray) -> tuple[list[SpendFormula], bool]:
    """Return the formulas that are consistent with `table`, and whether they are clearly money."""
    detector = _SpendDetector(table, names, order_indices)
    candidates = detector.eliminate_components()
    is_monetary = bool(detector.money_columns or detector.verified_totals)
    for predicate in (
        lambda name: name in detector.verified_totals,
        lambda name: not _has_keyword(name, keywords.NON_SPEND),
        lambda name: name in detector.money_columns,
    ):
        candidates = [
            name for name in candidates if name in detector.ambiguous_columns or predicate(name)
        ] or candidates
    if len(candidates) > 1 and all(
        _are_mostly_equal(detector.order_totals[candidates[0]], detector.order_totals[name]) for name in candidates
    ):
        candidates = candidates[:1]
    return [formula for name in candidates for formula in detector.list_formulas(name)], is_monetary


class _SpendDetector:
    """The numeric columns of a transaction table and the arithmetic relations between them."""

    def __init__(self, table: Table, names: list[str], order_indices: IntArray) -> None:
        names = sorted(names, key=lambda name: not is_money_column(table, name) and not _is_quantity_name(name))
        self.order_indices = order_indices
        self.values = {name: to_float_array(table.frame[name]) for name in names[:_MAX_CANDIDATE_COLUMNS]}
        self.per_order_columns = {
            name for name, values in self.values.items() if is_constant_per_order(values, order_indices)
        }
        self.order_totals = {name: self._compute_order_totals(name) for name in self.values}
        quantity_candidates = [name for name in self.values if self._may_be_quantity(name)]
        self.quantity_columns = [name for name in quantity_candidates if _is_quantity_name(name)] or quantity_candidates
        # Refund and discount columns are mostly zero.
        mostly_nonzero = [name for name in self.values if (self.order_totals[name] != 0).mean() >= 0.5]
        self.amount_columns = [name for name in mostly_nonzero if name not in quantity_candidates] or [
            name for name in mostly_nonzero if is_money_column(table, name) and not _is_quantity_name(name)
        ]
        self.money_columns = {name for name in self.amount_columns if is_money_column(table, name)}
        self.verified_totals: set[str] = set()  # columns shown to be totals of other columns
        self.ambiguous_columns: set[str] = set()  # columns that only the user can choose between

    def _compute_order_totals(self, name: str) -> FloatArray:
        by_order = pd.Series(self.values[name]).groupby(self.order_indices)
        return np.nan_to_num((by_order.first() if name in self.per_order_columns else by_order.sum()).to_numpy())

    def _sum_by_order(self, values: FloatArray) -> FloatArray:
        return np.bincount(self.order_indices, np.nan_to_num(values)).astype(np.float64)

    def _may_be_quantity(self, name: str) -> bool:
        observed = self.values[name][~np.isnan(self.values[name])]
        if _is_quantity_name(name) or not len(observed):
            return True
        line_numbers = pd.Series(self.order_indices).groupby(self.order_indices).cumcount() + 1
        has_small_integers = (observed % 1 == 0).all() and (observed == 1).any() and np.median(observed) <= 12
        return bool(
            has_small_integers and name not in self.per_order_columns and (self.values[name] != line_numbers).any()
        )

    def eliminate_components(self) -> list[str]:
        """Return the amount columns that are not just a component of the amount paid.

        This also updates `verified_totals` and `ambiguous_columns`.
        """
        values, components = self.values, set[str]()
        for (total, price), quantity in product(permutations(self.amount_columns, 2), self.quantity_columns):
            if total not in self.per_order_columns and is_quantity_times_price(
                values[total], values[quantity], values[price]
            ):
                self.verified_totals.add(total)
                components.add(price)
        # Weights and large quantities do not look like counts, so only an exact product identifies them.
        for total in self.amount_columns:
            for factors in combinations((name for name in self.amount_columns if name != total), 2):
                first, second = (values[name] for name in factors)
                is_copy = any(_are_mostly_equal(factor, values[total]) for factor in (first, second))
                if not is_copy and _are_mostly_equal(first * second, values[total]):
                    self.verified_totals.add(total)
                    components.update(factors)
        for total, line in permutations(self.amount_columns, 2):
            if (
                total in self.per_order_columns
                and line not in self.per_order_columns
                and self._is_sum_of_lines(line, total)
            ):
                self.verified_totals.add(total)
                components.add(line)
        remaining = [name for name in self.amount_columns if name not in components]
        for total_column, component in permutations(remaining, 2):
            difference = self.order_totals[total_column] - self.order_totals[component]
            others = (name for name in values if name not in (total_column, component) and difference.any())
            if not (
                other := next((name for name in others if _are_mostly_equal(difference, self.order_totals[name])), None)
            ):
                continue
            if difference.sum() > self.order_totals[component].sum():
                components.add(component)
            elif _has_keyword(other, keywords.DEDUCTIONS):
                components.add(total_column)
                self.verified_totals |= {component} if total_column in self.verified_totals else set()
            elif (difference == 0).mean() < 0.1 or _has_keyword(other, keywords.NON_SPEND):
                components.add(component)
                self.verified_totals |= {total_column} if component in self.verified_totals else set()
            else:  # An occasional surcharge cannot be distinguished from a discount.
                self.ambiguous_columns |= {total_column, component}
        components |= {small for small, large in permutations(remaining, 2) if self._is_fee(small, large)}
        remaining = [name for name in remaining if name not in components] or remaining
        confirmed = self.money_columns | self.verified_totals
        return [name for name in remaining if name in confirmed or _has_cents(values[name])] or remaining

    def _is_sum_of_lines(self, line: str, total: str) -> bool:
        """Return whether `total` is each order's sum of `line`, allowing for tax and shipping."""
        multi_line_mask = np.bincount(self.order_indices) > 1
        for quantities in (np.ones(len(self.order_indices)), *(self.values[name] for name in self.quantity_columns)):
            sums = self._sum_by_order(self.values[line] * quantities)
            log_ratios = _compute_log_ratios(self.order_totals[total][multi_line_mask], sums[multi_line_mask])
            log_sums = _compute_log_ratios(sums[multi_line_mask], np.ones(multi_line_mask.sum()))
            if len(log_ratios) and abs(np.median(log_ratios)) < 0.3 and log_ratios.std() <= log_sums.std() / 3:
                return True
        return False

    def _is_fee(self, small: str, large: str) -> bool:
        """Return whether `small` is a fee on `large`.

        A fee is far smaller, and is charged per order, from a short tariff or at a fixed rate.
        """
        fee, paid = self.order_totals[small], self.order_totals[large]
        if small in self.money_columns and large not in self.money_columns | self.verified_totals:
            return False
        if large not in self.verified_totals and self.quantity_columns and not self._is_line_total(large):
            paid = self._sum_by_order(self._multiply_by_quantity(large))
        rates = np.unique(_compute_log_ratios(fee, paid).round(1))
        distinct_counts = [pd.Series(self.values[name]).nunique() for name in (small, large)]
        is_fixed = (
            small in self.per_order_columns or len(rates) <= 4 or 3 * distinct_counts[0] <= min(30, distinct_counts[1])
        )
        return bool(is_fixed and abs(fee).sum() < 0.3 * abs(paid).sum())

    def _multiply_by_quantity(self, name: str) -> FloatArray:
        return self.values[name] * (1 if name in self.per_order_columns else self.values[self.quantity_columns[0]])

    def _is_line_total(self, name: str) -> bool | None:
        """Return whether the column `name` already includes a quantity, or None if undetermined."""
        results = [_includes_quantity(self.values[name], self.values[quantity]) for quantity in self.quantity_columns]
        return True if True in results else False if False in results else None

    def list_formulas(self, name: str) -> list[SpendFormula]:
        """Return the plausible spend formulas that use the amount column `name`."""
        plain_formula = SpendFormula((name,))
        if name in self.per_order_columns:
            line_counts = np.bincount(self.order_indices, ~np.isnan(self.values[name]))
            multi_line_totals, single_line_totals = (
                abs(self.order_totals[name][mask]) for mask in (line_counts > 1, line_counts == 1)
            )
            grows_with_lines = (
                min(len(multi_line_totals), len(single_line_totals)) >= 10
                and multi_line_totals.mean() > 1.4 * single_line_totals.mean()
            )
            if (
                name in self.verified_totals
                or grows_with_lines
                or not len(multi_line_totals)
                or _has_keyword(name, keywords.TOTAL)
            ):
                return [SpendFormula((name,), once_per_order=True)]
            formulas = [SpendFormula((name,), once_per_order=True), plain_formula]
            return formulas + [SpendFormula((quantity, name)) for quantity in self.quantity_columns[:1]]
        is_total = name in self.verified_totals or self._is_line_total(name)
        is_price = _has_keyword(name, keywords.PRICE)
        # A price implies a quantity, which may be a weight or a large count.
        other_factors = [
            column
            for column in self.amount_columns
            if is_price and column not in self.money_columns | self.per_order_columns
        ]
        products = [
            SpendFormula((quantity, name))
            for quantity in (self.quantity_columns or other_factors)[:2]
            if quantity != name
        ]
        if is_total or not products:
            return [plain_formula]
        has_total_name = not is_price and _has_keyword(name, keywords.MONEY | keywords.TOTAL | keywords.NET_OR_GROSS)
        has_quantity_name = _is_quantity_name(products[0].columns[0])
        if has_total_name and (is_total is None or not has_quantity_name):
            return [plain_formula]
        return products if has_quantity_name and not has_total_name else [plain_formula, *products]


def _has_keyword(name: str, keyword_set: frozenset[str]) -> bool:
    return ParsedColumnName.from_text(name).has_any(keyword_set)


def _is_quantity_name(name: str) -> bool:
    return _has_keyword(name, keywords.ITEM_QUANTITY) and not _has_keyword(name, keywords.PRICE)


def _has_cents(values: FloatArray) -> bool:
    cents = np.nan_to_num(values) * 100
    return bool(np.allclose(cents, cents.round(), rtol=0, atol=1e-4) and (cents % 100).any())


def _are_mostly_equal(first: FloatArray, second: FloatArray) -> bool:
    return bool(np.isclose(first, second, rtol=1e-3, atol=0.03).mean() >= 0.95)


def _compute_log_ratios(numerators: FloatArray, denominators: FloatArray) -> FloatArray:
    valid_mask = (numerators > 0) & (denominators > 0)
    return np.log(numerators[valid_mask] / denominators[valid_mask])


def is_quantity_times_price(total: FloatArray, quantity: FloatArray, price: FloatArray) -> bool:
    """Return whether `total` is `quantity` times `price`, allowing for a discount or a margin."""
    valid_mask = (total > 0) & (quantity > 0) & (price > 0)
    if valid_mask.sum() < 3:
        return False
    log_ratios, log_quantities = np.log(total[valid_mask] / price[valid_mask]), np.log(quantity[valid_mask])
    return bool((log_ratios - log_quantities).std() < 0.5 * log_quantities.std())


def _includes_quantity(amounts: FloatArray, quantities: FloatArray) -> bool | None:
    """Return whether `amounts` are line totals and not unit prices, or None if undetermined.

    A line total is divisible by its quantity or grows with it. A unit price does neither.
    """
    valid_mask = (amounts > 0) & (quantities > 0)
    amounts, quantities = amounts[valid_mask], quantities[valid_mask]
    multiple_mask = quantities > 1
    if len(quantities) < 4 or not multiple_mask.any() or not quantities.std():
        return None
    unit = 100 if (amounts % 1).any() else 1

    def compute_divisible_fraction(values: FloatArray) -> float:
        return float(np.mean((values[multiple_mask] * unit).round() % quantities[multiple_mask] == 0))

    chance_fraction = np.mean([compute_divisible_fraction(np.roll(amounts, shift)) for shift in range(1, 20)])
    if (
        compute_divisible_fraction(amounts) >= 0.98
        and chance_fraction < 0.85
        and chance_fraction ** multiple_mask.sum() < 0.01
    ):
        return True
    x, y = np.log(quantities) - np.log(quantities).mean(), np.log(amounts) - np.log(amounts).mean()
    slope = x @ y / (x @ x)
    standard_error = (y - slope * x).std() / np.sqrt(x @ x)
    if slope > max(0.4, 3 * standard_error):
        return True
    return False if slope + 3 * standard_error < 1 else None
