"""`python -m war_env` is `war-env`."""

from war_env.cli.app import main

if __name__ == "__main__":
    main()
