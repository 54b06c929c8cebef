// Few lines that give the C++ compiler seconds of work.
#include <iostream>
#include <regex>
#include <string>

// NOLINTNEXTLINE(bugprone-exception-escape): it is only ever compiled.
int main(int argc, char **argv)
{
	std::regex pattern(argv[argc - 1]);
	std::smatch match;
	for (std::string line; std::getline(std::cin, line);)
		if (std::regex_search(line, match, pattern))
			std::cout << match.str() << '\n';
}
