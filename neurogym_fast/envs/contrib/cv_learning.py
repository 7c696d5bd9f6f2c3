"""A delayed-response task, taught in stages."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurogym_fast._base.errors import check_count, check_number
from neurogym_fast._task.helpers import count_steps
from neurogym_fast.core import Trial, TrialEnv
from neurogym_fast.envs.contrib._checks import check_fraction, read_choice
from neurogym_fast.utils import spaces
from neurogym_fast.utils.tasktools import noise_per_step, with_defaults

_STAGES = (0, 1, 2, 3, 4)


class CVLearning(TrialEnv):
    """Learn a delayed two-choice task by shaping, as a mouse does.

    The full trial has fixation, a stimulus in which input 1 or 2 is the stronger, a delay, and a decision
    for action 1 or 2. Any earlier action earns `rewards["abort"]`. The stages lead up to it:

    0. No stimulus or delay. Either side pays, until one was chosen `max_num_reps` times running. As in
       NeuroGym, a trial without an answer counts as one more visit to the last side.
    1. A clear stimulus. A wrong answer costs nothing and may be put right, but only the first is scored.
    2. The first answer ends the trial. If recent performance drops below a half, stage 1 returns until
       it is back above `th_stage`.
    3. A delay comes in. It grows by quarters while recent performance is good, and shrinks when it is poor.
    4. Coherence varies and the inputs are noisy.

    `curr_ph` is the current stage, and `info` reports on the progress. `reset()` keeps the progress, and
    seeding starts the training over. A `Dataset` has no agent to score, so it stays in one stage.

    After Inagaki, Fontolan, Romani and Svoboda (2019), Nature 566:212.

    Args:
        dt: Milliseconds per step.
        rewards: Changes to "abort", "correct" and "fail". "fail" is paid from stage 2 on.
        timing: Changes to the periods "fixation", "stimulus", "delay" (of stage 4) and "decision".
        stim_scale: A factor on the coherences of stage 4.
        sigma: Noise per square-root millisecond in stage 4.
        max_num_reps: How many choices of one side in a row stage 0 pays for.
        th_stage: The share of correct trials that makes a good day. -1 starts in the last stage.
        keep_days: How many more good days must follow the first before the next stage begins.
        trials_day: The number of trials in a day.
        perf_len: The number of trials that recent performance is measured on.
        stages: The stages to go through, in rising order. By default all five.
        n_ch: The number of inputs and actions besides fixation. Those beyond 2 are never the answer.
    """

    metadata = {
        "paper_link": "https://www.nature.com/articles/s41586-019-0919-7",
        "paper_name": "Discrete attractor dynamics underlies persistent activity in the frontal cortex",
        "tags": ["perceptual", "delayed response", "two-alternative", "supervised"],
    }

    def __init__(
        self,
        dt: float = 100,
        rewards: dict[str, float] | None = None,
        timing: dict[str, Any] | None = None,
        stim_scale: float = 1.0,
        sigma: float = 1.0,
        max_num_reps: int = 3,
        th_stage: float = 0.7,
        keep_days: int = 1,
        trials_day: int = 300,
        perf_len: int = 20,
        stages: Sequence[int] | None = None,
        n_ch: int = 10,
    ) -> None:
        super().__init__(dt=dt)
        check_number("stim_scale", stim_scale, allow_zero=True)
        if th_stage != -1:
            check_fraction("th_stage", th_stage)
        self.stages = list(_STAGES) if stages is None else np.ravel(stages).tolist()
        if not self.stages or self.stages != [stage for stage in _STAGES if stage in self.stages]:
            raise ValueError(f"stages must list some of 0, 1, 2, 3 and 4 in rising order, not {stages!r}.")

        self.rewards = with_defaults("rewards", rewards, abort=-0.1, correct=1.0, fail=-1.0)
        self.delay_durs = [1000, 3000]
        self.timing = with_defaults(
            "timing", timing, fixation=200, stimulus=1150, delay=("uniform", self.delay_durs), decision=1500
        )
        self.cohs = stim_scale * np.array([0, 6.4, 12.8, 25.6, 51.2])
        self.sigma = noise_per_step(sigma, dt)
        self.abort = False
        self.choices = [1, 2]

        self.max_num_reps = check_count("max_num_reps", max_num_reps)
        self.trials_day = check_count("trials_day", trials_day)
        self.perf_len = check_count("perf_len", perf_len)
        self.keep_days = check_count("keep_days", keep_days, minimum=0)
        self.th_perf = self.inc_delays_th = th_stage
        self.min_perf = self.dec_delays_th = 0.5
        self.inc_factor = 0.25
        self._follows_agent = True
        self._start_training()

        self.n_ch = check_count("n_ch", n_ch, minimum=2)
        channels = {"fixation": 0, "stimulus": list(range(1, self.n_ch + 1))}
        self.observation_space = spaces.Box(-np.inf, np.inf, shape=(1 + self.n_ch,), name=channels)
        self.action_space = spaces.Discrete(1 + self.n_ch)

    def _start_training(self) -> None:
        self.curr_ph = self.stages[-1 if self.th_perf == -1 else 0]
        self.rew = 0.0  # the reward of the trial's first answer, or of the latest step before that
        self._was_correct = False
        self.action = self.action_counter = 0  # the last side, and its run: negative for action 1
        self.mov_perf = np.zeros(self.perf_len)
        self.inst_perf = self.curr_perf = 0.0  # of the recent trials, and of the last day
        self.trials_counter = self._correct_today = 0
        self.days_keep = self.keep_days
        self.keep_stage = False  # whether the last day was a good one
        self.stage_reminder = False  # whether the agent was sent back to stage 1
        self.inc_delays = self.delay_milestone = 0.0  # the share of the full delay: now, and at dawn
        self.dur = [0] * len(self.delay_durs)
        self.trials_delay = 0
        self.max_delays = True

    def seed(self, seed: int | None = None) -> list[int | None]:
        """Seed the task, and start the training over."""
        self._start_training()
        return super().seed(seed)

    def _for_batches(self) -> None:
        self._follows_agent = False

    def _new_trial(self, **kwargs: Any) -> Trial:
        if self._follows_agent:
            self.set_phase()
            if self.curr_ph == 0:
                self.count(self.action)
            elif self.curr_ph == 3:
                self._adapt_delays()
        stage = self.curr_ph
        self.first_choice_rew: float | None = None

        trial: Trial = {"ground_truth": self.rng.choice(self.choices), "coh": self.rng.choice(self.cohs)}
        trial["sigma"] = self.sigma if stage == 4 else 0
        if stage in (1, 2, 3):
            trial["coh"] = 100
        elif stage == 0 and abs(self.action_counter) >= self.max_num_reps:
            trial["ground_truth"] = 3 - self.action
        trial |= kwargs
        signs = np.where(np.arange(1, self.n_ch + 1) == trial["ground_truth"], 1, -1)
        signs = signs * (np.arange(self.n_ch) < 2)

        delay: Any = None if stage == 4 else 0  # None leaves it to `timing`
        if stage == 3:
            delay = count_steps(self.rng.choice(self.dur), self.dt) * self.dt
        periods = ["fixation", "stimulus", "delay", "decision"]
        self.add_period(periods, duration=[None, 0 if stage == 0 else None, delay, None])
        self.add_ob(1, periods[:3], where="fixation")
        self.add_ob((1 + signs * trial["coh"] / 100) / 2, "stimulus", where="stimulus")
        self.add_randn(0, trial["sigma"], "stimulus", where="stimulus")
        self.set_groundtruth(trial["ground_truth"], "decision")
        return trial

    def _step(self, action: Any) -> tuple[Any, ...]:
        action = read_choice(action, self.action_space)
        reward, ends = 0.0, False
        if not self.in_period("decision"):
            if action != 0:
                reward, ends = self.rewards["abort"], self.abort
        elif action in (1, 2):
            free_choice = self.curr_ph == 0 and abs(self.action_counter) < self.max_num_reps
            correct = free_choice or bool(action == self.gt_now)
            if correct:
                reward = self.rewards["correct"]
            elif self.curr_ph >= 2:
                reward = self.rewards["fail"]
            ends = correct or self.curr_ph != 1
            if self.first_choice_rew is None:
                self.first_choice_rew, self.performance = reward, float(correct)
            if self.curr_ph == 0:
                self.action = action
        self.rew = reward if self.first_choice_rew is None else self.first_choice_rew
        self._was_correct = self.performance == 1
        return self.ob_now, reward, False, False, {"new_trial": ends, "gt": self.gt_now, **self._progress()}

    def _progress(self) -> dict[str, Any]:
        names = ("num_tr", "curr_ph", "keep_stage", "inst_perf", "inc_delays", "curr_perf", "th_perf")
        return {name: getattr(self, name) for name in names} | {
            "first_rew": self.rew,
            "trials_day": self.trials_counter,
            "trials_count": self.trials_counter,
            "durs": list(self.dur),
            "num_stps": self.t_ind,
        }

    def count(self, action: int) -> None:
        """Extend or restart the run of choices of one side. Action 0 changes nothing."""
        if action in (1, 2):
            side = -1 if action == 1 else 1
            self.action_counter = side + (self.action_counter if side * self.action_counter > 0 else 0)

    def set_phase(self) -> None:
        """Score the trial that has just ended, and change the stage if that is due."""
        correct = int(self._was_correct)
        self.mov_perf[self.trials_counter % self.perf_len] = correct
        self._correct_today += correct
        self.trials_counter += 1
        self.trials_delay += 1

        if self.trials_counter > self.perf_len:
            self.inst_perf = float(self.mov_perf.mean())
            if self.curr_ph == 2 and self.inst_perf < self.min_perf and 1 in self.stages:
                self.curr_ph, self.stage_reminder = 1, True
            elif self.stage_reminder and self.inst_perf > self.th_perf:
                self.curr_ph, self.stage_reminder = 2, False
        if self.trials_counter >= self.trials_day:
            self._end_day()

    def _end_day(self) -> None:
        self.curr_perf = self._correct_today / self.trials_counter
        self.trials_counter = self._correct_today = 0
        self.delay_milestone = self.inc_delays
        self.keep_stage = self.max_delays and self.curr_perf >= self.th_perf
        later_stages = [stage for stage in self.stages if stage > self.curr_ph]
        if not self.keep_stage:
            self.days_keep = self.keep_days
        elif self.days_keep <= 0 and later_stages:
            self.curr_ph, self.days_keep = later_stages[0], self.keep_days
            self.keep_stage = self.stage_reminder = False
        else:
            self.days_keep -= 1

    def _adapt_delays(self) -> None:
        if self.trials_delay > self.perf_len:
            if self.inc_delays < 1 and self.inst_perf >= self.inc_delays_th:
                self.inc_delays, self.trials_delay = min(self.inc_delays + self.inc_factor, 1.0), 0
            elif self.inc_delays > self.delay_milestone and self.inst_perf <= self.dec_delays_th:
                self.inc_delays, self.trials_delay = max(self.inc_delays - self.inc_factor, 0.0), 0
        self.dur = [int(full * self.inc_delays) for full in self.delay_durs]
        self.max_delays = self.inc_delays >= 1
