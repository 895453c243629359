from kpost.cli import main

main()
