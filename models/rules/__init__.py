"""The rules of a step: how nuclei move, turn, divide, come and go."""
