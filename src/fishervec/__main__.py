from fishervec.cli.main import main

main()
