"""A toy loss: Huber's, which is squared within one of the target and absolute beyond."""

from stumpwork.objectives.base import Objective


class Huber(Objective, name="huber"):
    def losses(self, predicted, at, target, losses):
        values = predicted[0, at]
        for i in range(len(target)):
            miss = abs(target[i] - values[i])
            losses[i] = miss**2 / 2 if miss < 1 else miss - 0.5

    def derivatives(self, output, predicted, target, gradients, hessians):
        for i in range(len(target)):
            gradients[i], hessians[i] = min(max(target[i] - predicted[i], -1.0), 1.0), 1.0
