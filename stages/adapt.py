"""Adapt a study's models to each test domain, if the study has the key `adapt`."""

from causalrep.pipeline import Stage

main = Stage("adapt")

if __name__ == "__main__":
    main.run_script()
