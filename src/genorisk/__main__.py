from genorisk.cli import main

main()
