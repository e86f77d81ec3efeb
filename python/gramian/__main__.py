"""``python -m gramian``: run a program with scikit-learn's estimators fitted by gramian."""

from gramian._patch.command import main

if __name__ == "__main__":
    main()
