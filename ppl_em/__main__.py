from ppl_em.cli.app import main

main()
