"""Tasks that look like a business's data. They stay held out only while the method's designer does not read them."""

from typing import ClassVar

import numpy as np
from scipy.special import expit, ndtri, softmax
from simulation import Case, pick, poisson, whole


class TicketRouting(Case):
    """Each step a ticket arrives, for one of two teams or a contractor. Waiting tickets cost goodwill."""

    columns = ("tier", "traffic", "senior_queue", "junior_queue")
    labels: ClassVar = {"tier": ("basic", "business", "enterprise"), "traffic": ("calm", "peak")}
    actions = ("senior", "junior", "outsource")
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 4, 150, 200, 1000, 0.15
    ROOM = 15
    TIERS = (0.5, 0.35, 0.15)
    VALUE = np.array([[4, 4, 1], [8, 6, 1], [18, 8, 0]])  # By tier and action.
    FINISHES = np.array([[0.6, 0.6], [0.35, 0.35]])  # By traffic and team: at peak, less is done between arrivals.
    grid: ClassVar = {
        "tier": np.arange(3),
        "traffic": np.arange(2),
        "senior_queue": np.arange(ROOM + 1),
        "junior_queue": np.arange(ROOM + 1),
    }

    def start(self, u):
        queues = {"senior_queue": whole(u[2], 0, 3), "junior_queue": whole(u[3], 0, 3)}
        return {"tier": pick(self.TIERS, u[0]), "traffic": whole(u[1], 0, 1), **queues}

    def advance(self, s, action, u):
        after = {"tier": pick(self.TIERS, u[0]), "traffic": s["traffic"] ^ (u[1] < 0.04)}
        reward = self.VALUE[s["tier"], action].astype(float)
        for team, name in enumerate(("senior_queue", "junior_queue")):
            queue = s[name] + (action == team)
            reward = np.where(queue > self.ROOM, reward - self.VALUE[s["tier"], team], reward)  # The ticket is lost.
            finished = u[2 + team] < self.FINISHES[s["traffic"], team]
            after[name] = np.maximum(np.minimum(queue, self.ROOM) - finished, 0)
        return after, reward - 0.3 * (after["senior_queue"] + after["junior_queue"]), False

    def teacher(self, s):
        """Enterprise to the seniors, others to the shorter queue, and out when both are long."""
        senior, junior = s["senior_queue"], s["junior_queue"]
        return np.where(s["tier"] == 2, 0, np.where(np.minimum(senior, junior) >= 5, 2, junior <= senior))


class Markdown(Case):
    """A batch of fresh food is sold over ten days, at a discount chosen daily. What is left costs money to bin."""

    columns = ("units_in_stock", "shelf_life", "footfall")
    labels: ClassVar = {"footfall": ("low", "normal", "high")}
    actions = (0, 10, 20, 35, 50)
    draws, time_limit, logged_episodes, scored_episodes = 2, 10, 2500, 10_000
    logs_probability = True
    SHOPPERS = np.array([1.6, 2.6, 4.0])
    FOOTFALL = np.array([[0.7, 0.25, 0.05], [0.15, 0.7, 0.15], [0.05, 0.25, 0.7]])
    grid: ClassVar = {"units_in_stock": np.arange(61), "shelf_life": np.arange(1, 11), "footfall": np.arange(3)}

    def start(self, u):
        life = np.full(u.shape[1], 10)
        return {"units_in_stock": whole(u[0], 15, 60), "shelf_life": life, "footfall": whole(u[1], 0, 2)}

    def advance(self, s, action, u):
        cut, life = np.array(self.actions)[action] / 100, s["shelf_life"] - 1
        appeal = np.exp(2.6 * cut) * (0.7 + 0.04 * life)
        sold = np.minimum(poisson(self.SHOPPERS[s["footfall"]] * appeal, u[0]), s["units_in_stock"])
        stock = s["units_in_stock"] - sold
        after = {"units_in_stock": stock, "shelf_life": life, "footfall": pick(self.FOOTFALL[s["footfall"]], u[1])}
        return after, 6 * (1 - cut) * sold - 0.8 * stock * (life == 0), (stock == 0) | (life == 0)

    def teacher(self, s):
        """Deeper cuts as the date nears, unless little is left."""
        by_date = np.array([4, 4, 4, 3, 2, 1, 1, 0, 0, 0, 0])[s["shelf_life"]]
        return np.where(s["units_in_stock"] <= 2 * s["shelf_life"], 0, by_date)

    def chances(self, s):
        """Shop managers stray from the rule, mostly by one notch."""
        return softmax(-1.5 * np.abs(np.arange(len(self.actions)) - self.teacher(s)[:, None]), axis=1)


class Maintenance(Case):
    """A press wears unseen. Two noisy sensors respond to wear, but also to the day's load. Breakdowns are dear."""

    columns = ("vibration", "bearing_celsius", "shifts_since_work", "load")
    labels: ClassVar = {"load": ("light", "heavy")}
    actions = ("run", "service", "overhaul")
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 5, 120, 450, 4000, 0.06
    search_bounds = ((0, 1), (0, 0.03), (-0.3, 0.3), (0.3, 1.3), (0, 0.8))

    def sensed(self, wear, shifts, load, u):
        return {
            "wear": wear,
            "vibration": np.round(2 + 3 * wear + 0.9 * load + 0.5 * ndtri(u[3]), 2),
            "bearing_celsius": np.round(50 + 20 * wear + 7 * load + 3.5 * ndtri(u[4]), 1),
            "shifts_since_work": shifts,
            "load": load,
        }

    def start(self, u):
        return self.sensed(0.4 * u[0], whole(u[1], 0, 8), whole(u[2], 0, 1), u)

    def advance(self, s, action, u):
        wear, load, running = s["wear"], s["load"], action == 0
        broke = running & (u[0] < (0.0005 + 0.2 * expit((wear - 1.1) / 0.1)) * (1 + load))
        worn = wear - (0.018 + 0.022 * load) * np.log1p(-u[1])
        output = (10 + 4 * load) * (1 - 0.25 * wear)
        reward = np.where(broke, -400, np.where(running, output, np.where(action == 1, -20, -55)))
        wear = np.where(broke | (action == 2), 0, np.where(running, worn, 0.5 * wear))
        shifts = np.where(running & ~broke, s["shifts_since_work"] + 1, 0)
        return self.sensed(wear, shifts, load ^ (u[2] < 0.2), u), reward, False

    def teacher(self, s):
        """The maker's alarm levels, and a service every fortnight in any event."""
        return np.where(s["vibration"] > 6.5, 2, (s["vibration"] > 5.9) | (s["shifts_since_work"] >= 28))

    def floor_policy(self, rng, s):
        """Run until it breaks."""
        return np.zeros_like(s["load"])

    def family(self, parameters, s):
        blend, ageing, caution, limit, margin = parameters
        by_vibration, by_heat = (
            (s["vibration"] - 2 - 0.9 * s["load"]) / 3,
            (s["bearing_celsius"] - 50 - 7 * s["load"]) / 20,
        )
        score = blend * by_vibration + (1 - blend) * by_heat + ageing * s["shifts_since_work"] + caution * s["load"]
        return (score > limit).astype(int) + (score > limit + margin)


class Replenishment(Case):
    """Daily orders arrive on the third morning. Demand peaks at the weekend, and what is not met is lost."""

    columns = ("on_hand", "cases_due_first", "cases_due_second", "weekday")
    labels: ClassVar = {"weekday": ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")}
    actions = (0, 1, 2, 3, 4)  # Cases of six.
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 2, 91, 400, 1000, 0.2
    SHELF = 45
    DEMAND = np.array([3.0, 3.5, 4.0, 5.0, 9.0, 13.0, 7.0])
    grid: ClassVar = {
        "on_hand": np.arange(SHELF + 1),
        "cases_due_first": np.arange(5),
        "cases_due_second": np.arange(5),
        "weekday": np.arange(7),
    }

    def start(self, u):
        due = {"cases_due_first": np.ones(u.shape[1], int), "cases_due_second": np.ones(u.shape[1], int)}
        return {"on_hand": whole(u[0], 5, 20), "weekday": whole(u[1], 0, 6), **due}

    def advance(self, s, action, u):
        # A factor for the day makes demand more variable than Poisson, as a shop's is.
        sold = np.minimum(poisson(self.DEMAND[s["weekday"]] * (0.6 + 0.8 * u[1]), u[0]), s["on_hand"])
        left = s["on_hand"] - sold
        after = {
            "on_hand": np.minimum(left + 6 * s["cases_due_first"], self.SHELF),
            "cases_due_first": s["cases_due_second"],
            "cases_due_second": action,
            "weekday": (s["weekday"] + 1) % 7,
        }
        return after, 5 * sold - 0.2 * left - 12 * action - 7 * (action > 0), False

    def teacher(self, s):
        """Top up to five days of average demand."""
        position = s["on_hand"] + 6 * (s["cases_due_first"] + s["cases_due_second"])
        return np.clip(np.rint((32 - position) / 6), 0, 4).astype(int)


class Freight(Case):
    """Thirty requests come in turn for a lorry with 26 pallet spaces. The teacher is already close to the best."""

    columns = ("free_spaces", "requests_left", "pallets", "rate_per_pallet")
    actions = ("decline", "accept")
    draws, time_limit, logged_episodes, scored_episodes = 2, 30, 900, 5000
    SIZES = (0.4, 0.3, 0.2, 0.1)
    grid: ClassVar = {
        "free_spaces": np.arange(27),
        "requests_left": np.arange(1, 31),
        "pallets": np.arange(1, 5),
        "rate_per_pallet": np.arange(40, 121, 4),
    }

    def request(self, u):
        return {"pallets": 1 + pick(self.SIZES, u[0]), "rate_per_pallet": 40 + 4 * whole(u[1], 0, 20)}

    def start(self, u):
        return {"free_spaces": np.full(u.shape[1], 26), "requests_left": np.full(u.shape[1], 30), **self.request(u)}

    def advance(self, s, action, u):
        loaded = s["pallets"] * ((action == 1) & (s["pallets"] <= s["free_spaces"]))
        free, left = s["free_spaces"] - loaded, s["requests_left"] - 1
        after = {"free_spaces": free, "requests_left": left, **self.request(u)}
        return after, loaded * s["rate_per_pallet"], (free == 0) | (left == 0)

    def surplus(self, s):
        """The rate less the bid price, at which the demand still expected would just fill the lorry."""
        share = (s["free_spaces"] - s["pallets"] / 2) / np.maximum(2 * (s["requests_left"] - 1), 0.1)
        return s["rate_per_pallet"] - np.maximum(118 - 84 * share, 0)

    def teacher(self, s):
        return (self.surplus(s) > 0).astype(int)

    def chances(self, s):
        """Dispatchers waver only over close calls, so that even removing their noise gains next to nothing."""
        accept = expit(self.surplus(s) / 3)
        return np.stack([1 - accept, accept], axis=1)
