"""Control and grid tasks. They stay held out only while the method's designer does not read them."""

from typing import ClassVar

import numpy as np
from scipy.special import ndtri
from simulation import Case, pick, whole


class Dosing(Case):
    """Chlorine is fed to a tank whose inflow varies in volume and dirt. Too little at the outlet brings a fine."""

    columns = ("residual_reading", "inflow", "turbidity")
    limits = (0.0, 6.0)
    draws, time_limit, logged_episodes, scored_episodes = 5, 96, 200, 2000
    search_bounds = ((-0.5, 1), (0, 2.5), (0, 0.6), (0, 3), (0.6, 1.4))

    def sensed(self, residual, inflow, dirt, u):
        return {
            "residual": residual,
            "dirt": dirt,
            "residual_reading": np.round(residual + 0.08 * ndtri(u[3]), 3),
            "inflow": np.round(inflow, 3),
            "turbidity": np.round(dirt * np.exp(0.1 * ndtri(u[4])), 2),
        }

    def start(self, u):
        return self.sensed(0.7 + 0.6 * u[0], 0.7 + 0.6 * u[1], 1 + 2 * u[2], u)

    def advance(self, s, action, u):
        inflow, dirt = s["inflow"], s["dirt"]
        entering = action / inflow - 0.3 - 0.3 * dirt
        residual = np.maximum(s["residual"] + 0.3 * inflow * (entering - s["residual"]) + 0.03 * ndtri(u[0]), 0)
        reward = -0.1 * action - 4 * (residual - 1) ** 2 - 5 * (residual < 0.4)
        inflow = np.clip(1 + 0.9 * (inflow - 1) + 0.1 * ndtri(u[1]), 0.4, 1.7)
        storm = np.maximum(u[2] - 0.98, 0) / 0.02  # Zero on most steps.
        dirt = np.minimum(1.5 + 0.9 * (dirt - 1.5) + 5 * storm, 9)
        return self.sensed(residual, inflow, dirt, u), reward, False

    def teacher(self, s):
        """A dose in proportion to the flow, generous for fear of the fine, and trimmed by the outlet's reading."""
        return np.clip(2.1 * s["inflow"] + 0.8 * (1 - s["residual_reading"]), *self.limits)

    def floor_policy(self, rng, s):
        """The dose that suits an average day, always."""
        return np.full_like(s["inflow"], 1.9)

    def logging_policy(self, rng, s):
        dose = self.teacher(s)
        return np.round(np.clip(dose + 0.3 * rng.normal(size=len(dose)), *self.limits), 3)

    def family(self, parameters, s):
        base, flow, dirt, trim, target = parameters
        return base + s["inflow"] * (flow + dirt * s["turbidity"]) + trim * (target - s["residual_reading"])


class Crane(Case):
    """A gantry carries a swinging load to a mark, and sets it down once all is still. The rail ends soon after."""

    columns = ("offset", "speed", "swing", "swing_rate")
    actions = (0, 1, 2)  # Back, coast, forward.
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 4, 150, 300, 2000, 0.1
    search_bounds = ((0.2, 2), (0.5, 3), (-8, 8), (-2, 6), (0, 0.5), (0.5, 3))
    TICK, GRAVITY, ROPE = 0.2, 9.81, 5.0

    def start(self, u):
        swing = 0.16 * (u[1:3] - 0.5)
        return {"offset": -4 - 6 * u[0], "speed": np.zeros(u.shape[1]), "swing": swing[0], "swing_rate": swing[1]}

    def advance(self, s, action, u):
        push = 0.6 * (action - 1) * (0.9 + 0.2 * u[0]) - 0.1 * s["speed"]
        torque = -(self.GRAVITY * np.sin(s["swing"]) + push * np.cos(s["swing"])) / self.ROPE + 0.02 * ndtri(u[1])
        speed, rate = s["speed"] + self.TICK * push, s["swing_rate"] + self.TICK * (torque - 0.03 * s["swing_rate"])
        offset, swing = s["offset"] + self.TICK * speed, s["swing"] + self.TICK * rate
        still = (np.abs(offset) < 0.3) & (np.abs(speed) < 0.2) & (np.hypot(swing, rate / 1.4) < 0.04)
        crashed = (offset > 2.5) | (offset < -14)
        after = {"offset": offset, "speed": speed, "swing": swing, "swing_rate": rate}
        return after, -1.0 - 150 * crashed, still | crashed

    def teacher(self, s):
        """Approach at a cautious speed that falls with the distance, and lean a little against the swing."""
        return self.family((0.35, 0.8, 0, 0.8, 0.1, 1), s)

    def family(self, parameters, s):
        approach, top_speed, by_swing, by_rate, slack, firmness = parameters
        wanted = np.clip(-approach * s["offset"], -top_speed, top_speed)
        demand = firmness * (wanted - s["speed"]) + by_swing * s["swing"] + by_rate * s["swing_rate"]
        return 1 + (demand > slack).astype(int) - (demand < -slack)


class Sailing(Case):
    """A boat crosses a bay in a shifting wind. Legs close to the wind are slow, as are tacking and the shallows."""

    COMPASS = ("N", "NE", "E", "SE", "S", "SW", "W", "NW")
    columns = ("east", "north", "wind_from", "tack")
    labels: ClassVar = {"wind_from": COMPASS, "tack": ("port", "starboard")}
    actions = COMPASS
    draws, time_limit, logged_episodes, scored_episodes, epsilon = 4, 30, 2000, 5000, 0.15
    MOVES = np.array([(0, 1), (1, 1), (1, 0), (1, -1), (0, -1), (-1, -1), (-1, 0), (-1, 1)])
    LENGTHS = np.hypot(*MOVES.T)
    MINUTES = np.array([3, 4, 2, 1.3, 1, 1.3, 2, 4])  # Per unit of length, by the angle to the wind.
    HARBOUR = np.array([9, 9])
    grid: ClassVar = {"east": np.arange(10), "north": np.arange(10), "wind_from": np.arange(8), "tack": np.arange(2)}

    def start(self, u):
        place = {"east": whole(u[0], 0, 3), "north": whole(u[1], 0, 3)}
        return place | {"wind_from": whole(u[2], 0, 7), "tack": whole(u[3], 0, 1)}

    def advance(self, s, action, u):
        angle = (action - s["wind_from"]) % 8
        place = np.stack([s["east"], s["north"]], axis=1)
        place = np.clip(place + self.MOVES[action] * (angle > 0)[:, None], 0, 9)  # No way is made into the wind.
        tack = np.where(angle % 4 == 0, s["tack"], angle > 4)
        shallow = np.abs(place - (6, 5)).sum(axis=1) <= 2
        minutes = self.MINUTES[angle] * self.LENGTHS[action] * (0.8 + 0.4 * u[1]) + 3 * (tack != s["tack"])
        aground = shallow & (u[2] < 0.3)
        wind = (s["wind_from"] + pick((0.15, 0.6, 0.25), u[0]) - 1) % 8
        after = {"east": place[:, 0], "north": place[:, 1], "wind_from": wind, "tack": tack}
        return after, -minutes - 12 * aground, (place == self.HARBOUR).all(axis=1)

    def teacher(self, s):
        """The heading that points most nearly at the harbour and can be sailed."""
        to_go = self.HARBOUR - np.stack([s["east"], s["north"]], axis=1)
        progress = to_go @ self.MOVES.T / self.LENGTHS
        return np.where(np.arange(8) == s["wind_from"][:, None], -np.inf, progress).argmax(axis=1)
