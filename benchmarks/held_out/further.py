"""Three further tasks. They stay held out only while the method's designer does not read them."""

from typing import ClassVar

import numpy as np
from scipy.special import expit, ndtri
from simulation import Case, pick, whole


class Retention(Case):
    """A subscriber pays monthly until they cancel. Discounts hold them for now, but teach them to expect more."""

    columns = ("plan", "active_days", "complaint", "recent_discounts", "signed_up_by")
    labels: ClassVar = {
        "plan": ("solo", "family", "studio"),
        "complaint": ("none", "open"),
        "signed_up_by": ("web", "app"),  # Has no effect, like many a column in an export.
    }
    actions = ("nothing", "tips", "discount", "call")
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 6, 36, 2500, 10_000, 0.2
    FEE = np.array([12.0, 24.0, 55.0])
    COST = np.array([0, 1.0, 0, 16.0])
    grid: ClassVar = {
        "plan": np.arange(3),
        "active_days": np.arange(31),
        "complaint": np.arange(2),
        "recent_discounts": np.arange(4),
        "signed_up_by": np.arange(2),
    }

    def start(self, u):
        return {
            "plan": pick((0.5, 0.35, 0.15), u[0]),
            "active_days": whole(u[1], 4, 24),
            "complaint": (u[2] < 0.1).astype(int),
            "recent_discounts": np.zeros(u.shape[1], int),
            "signed_up_by": whole(u[3], 0, 1),
        }

    def advance(self, s, action, u):
        days, complaint, habit = s["active_days"], s["complaint"], s["recent_discounts"]
        tips, discount, call = action == 1, action == 2, action == 3
        reminded = (tips | call) & (days < 5)  # Contact reminds the dormant that they are paying.
        risk = -1.7 - 0.14 * days + 1.1 * complaint + 0.35 * habit - 1.3 * discount + 0.7 * reminded
        cancelled = u[0] < expit(risk)
        lift = 1.6 * tips * ((days >= 5) & (days < 18)) + 2.5 * call - 1.5 * complaint
        days = np.clip(np.rint(days + 0.12 * (10 - days) + lift + 2.2 * ndtri(u[1])), 0, 30).astype(int)
        after = {
            **s,
            "active_days": days,
            "complaint": np.where(complaint, u[2] > np.where(call, 0.85, 0.15), u[2] < 0.06).astype(int),
            "recent_discounts": np.clip(habit + np.where(discount, 1, -1 * (u[3] < 0.2)), 0, 3),
        }
        add_ons = -0.25 * days * np.log1p(-u[4])
        paid = (self.FEE[s["plan"]] * (1 - 0.4 * discount) + add_ons) * ~cancelled
        return after, np.round(paid - self.COST[action] * (0.7 + 0.6 * u[5]), 2), cancelled

    def teacher(self, s):
        """A discount for whoever complains or has gone quiet, a call once discounts run out, tips for light users."""
        at_risk = (s["complaint"] == 1) | (s["active_days"] < 6)
        return np.where(at_risk, np.where(s["recent_discounts"] < 3, 2, 3), s["active_days"] < 10)


class Battery(Case):
    """A battery trades hourly for four days. Prices follow the day, wander and spike. Fast flows waste more."""

    columns = ("hour", "stored_mwh", "price")
    actions = ("sell_fast", "sell", "hold", "buy", "buy_fast")
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 3, 96, 350, 2000, 0.15
    CAPACITY, WEAR = 8, 4
    LOSS = np.array([0, 0.05, 0.11])  # By the energy moved in the hour.
    USUAL = np.interp(np.arange(24), (0, 4, 8, 13, 16, 19, 22, 24), (58, 46, 98, 42, 68, 125, 72, 58))
    grid: ClassVar = {"hour": np.arange(24), "stored_mwh": np.arange(CAPACITY + 1), "price": np.arange(5, 401, 5)}

    def quote(self, hour, departure):
        return np.round(np.clip(self.USUAL[hour] * np.exp(departure), 5, 400), 2)

    def start(self, u):
        hour = whole(u[0], 0, 23)
        return {"hour": hour, "stored_mwh": whole(u[1], 0, 4), "price": self.quote(hour, 0.3 * ndtri(u[2]))}

    def advance(self, s, action, u):
        stored = np.clip(s["stored_mwh"] + action - 2, 0, self.CAPACITY)
        flow, hour = stored - s["stored_mwh"], (s["hour"] + 1) % 24
        moved, settled = np.abs(flow), s["price"] * (1 + 0.08 * ndtri(u[2]))  # Trades settle near the quote.
        reward = -settled * (flow + self.LOSS[moved] * moved) - self.WEAR * moved
        spike = np.maximum(u[1] - 0.97, 0) / 0.03  # Zero on most steps.
        departure = 0.85 * np.log(s["price"] / self.USUAL[s["hour"]]) + 0.14 * ndtri(u[0]) + 0.9 * spike
        return {"hour": hour, "stored_mwh": stored, "price": self.quote(hour, departure)}, np.round(reward, 2), False

    def teacher(self, s):
        """Fill overnight and empty in the evening, as the old tariff had it, unless the price is extreme."""
        hour, price = s["hour"], s["price"]
        by_clock = np.where(hour < 7, 3, np.where((hour >= 17) & (hour < 23), 1, 2))
        return np.where(price > 150, 0, np.where(price < 35, 4, by_clock))


class Touchdown(Case):
    """A drone lands on a heaving deck. Its thrust lags, and meeting the deck too fast wrecks it."""

    columns = ("clearance", "climb_rate", "thrust", "deck_heave", "deck_rate")
    actions = ("less", "hover", "more")
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 6, 120, 800, 4000, 0.1
    search_bounds = ((0.1, 1), (0.3, 2.5), (1, 5), (0, 1.5), (-1.5, 0.5), (0, 1), (0, 0.3))
    TICK, SWELL, GENTLE, CEILING = 0.2, 0.9, 0.7, 16

    def sensed(self, gap, climb, thrust, heave, rate, u):
        return {
            "gap": gap,
            "climb": climb,
            "rate": rate,
            "clearance": np.round(gap + 0.04 * ndtri(u[3]), 3),
            "climb_rate": np.round(climb + 0.05 * ndtri(u[4]), 3),
            "thrust": np.round(thrust, 3),
            "deck_heave": np.round(heave, 3),
            "deck_rate": np.round(rate + 0.07 * ndtri(u[5]), 3),
        }

    def start(self, u):
        size, phase, still = 0.4 + 0.7 * u[1], 2 * np.pi * u[2], np.zeros(u.shape[1])
        return self.sensed(6 + 5 * u[0], still, still, size * np.sin(phase), size * self.SWELL * np.cos(phase), u)

    def advance(self, s, action, u):
        thrust = s["thrust"] + 0.45 * (1.6 * (action - 1) - s["thrust"])
        cushion = 0.5 * np.exp(-s["gap"] / 0.6)  # The downwash pushes back near the deck.
        climb = s["climb"] + self.TICK * (thrust + cushion - 0.25 * s["climb"] + 0.35 * ndtri(u[0]))
        rate = s["rate"] + self.TICK * (-(self.SWELL**2) * s["deck_heave"] - 0.04 * s["rate"] + 0.25 * ndtri(u[1]))
        closing = rate - climb
        gap = s["gap"] - self.TICK * closing
        down, lost = gap <= 0, gap > self.CEILING
        failed = lost | (down & (closing > self.GENTLE * (0.85 + 0.3 * u[2])))
        reward = -0.5 - 0.2 * (action == 2) + np.where(failed, -60, 40 * down)
        return self.sensed(gap, climb, thrust, s["deck_heave"] + self.TICK * rate, rate, u), reward, down | lost

    def teacher(self, s):
        """Sink more slowly as the deck nears, and follow a part of its motion."""
        return self.family((0.3, 0.3, 1.2, 0.5, 0, 0.1, 0.1), s)

    def family(self, parameters, s):
        last_speed, approach, top_speed, by_rate, by_heave, by_thrust, slack = parameters
        sink = np.minimum(last_speed + approach * np.maximum(s["clearance"] - 0.3, 0), top_speed)
        wanted = by_rate * s["deck_rate"] + by_heave * s["deck_heave"] - sink
        demand = wanted - s["climb_rate"] - by_thrust * s["thrust"]
        return 1 + (demand > slack).astype(int) - (demand < -slack)
