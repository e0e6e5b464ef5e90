from bnspec.cli.main import main

main()
