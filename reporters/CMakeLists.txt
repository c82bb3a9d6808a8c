collbench_part(reporters . PUBLIC collbench_results PRIVATE nlohmann_json::nlohmann_json)
file(GLOB reader_sources CONFIGURE_DEPENDS readers/*.cpp)
target_sources(collbench_reporters PRIVATE ${reader_sources})
